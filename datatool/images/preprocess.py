"""The user's own step: loading it, and running it on one image."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from datatool.core.errors import DataError, UsageError
from datatool.core.hashing import digest, digest_value
from datatool.images.fingerprint import fingerprint
from datatool.images.options import BadImage

Function = Callable[[Any], Any]


class Step:
    """A function, or the name of one. Each worker loads a named one for itself, so it need not pickle."""

    def __init__(self, given: str | Function) -> None:
        self.given, self.folder = given, os.getcwd()
        with redirect_stdout(sys.stderr):
            function, text = _load(given, self.folder) if isinstance(given, str) else (given, b"")
        if not callable(function):
            raise UsageError(f"--preprocess must name a function, and {given!r} is none")
        self.text_hash = digest(text)
        self.fingerprint = digest_value([self.text_hash, fingerprint(function)])
        if not isinstance(given, str):
            _require_pickles(given)

    def __call__(self, pixels: Any) -> Any:
        import numpy as np

        given = self.given
        function = (
            _loaded(given, self.folder, self.text_hash, self.fingerprint) if isinstance(given, str) else given
        )
        try:
            result = function(pixels.copy())
        except (Exception, SystemExit) as error:
            raise BadImage(f"--preprocess raised {type(error).__name__}: {error}", lasting=False) from None
        is_bytes = isinstance(result, np.ndarray) and result.dtype == np.uint8
        if not (is_bytes and result.ndim > 1 and result.size and result.shape[2:] in ((), (1,), (3,))):
            found = (
                f"{result.dtype} {result.shape}" if isinstance(result, np.ndarray) else type(result).__name__
            )
            raise BadImage(
                f"--preprocess must return a uint8 array, HxW or HxWx3, not {found}", lasting=False
            )
        return result[..., 0] if result.shape[2:] == (1,) else result


def _require_pickles(function: Function) -> None:
    from joblib.externals.loky.backend.reduction import dumps

    try:
        dumps(function)
    except Exception as error:
        raise UsageError(
            f"preprocess cannot be sent to the workers: {error}",
            hint="Put it in a file, and pass its name as 'file.py:function'.",
        ) from None


@cache
def _loaded(name: str, folder: str, text_hash: str, fingerprint: str) -> Any:
    """A cluster's workers outlive a run, so the fingerprint is part of the key."""
    function, text = _load(name, folder)
    if digest(text) != text_hash:
        raise DataError(f"the file of --preprocess {name} changed during the run", hint="Run again.")
    return function


def _load(name: str, folder: str) -> tuple[Any, bytes]:
    """The function and the text of its file. The file is run afresh, never taken from an earlier import."""
    module, _, attribute = name.rpartition(":")
    if not (module and attribute):
        raise UsageError(f"--preprocess must be module:function or file.py:function, not {name!r}")
    is_file = module.endswith(".py")
    home = os.path.dirname(os.path.join(folder, module)) if is_file else folder
    if home not in sys.path:
        sys.path.append(home)  # the module, or what the file imports, may lie there
    try:
        spec = None if is_file else find_spec(module)
        if not (is_file or (spec and spec.origin)):
            raise ImportError(f"no module named {module!r}")
        path = Path(folder, spec.origin if spec and spec.origin else module)
        text = path.read_bytes()
        if path.suffix == ".py" and path.stem != "__init__":
            names = {"__name__": "_preprocess", "__file__": str(path), "__package__": spec and spec.parent}
            sys.modules["_preprocess"] = holder = ModuleType("_preprocess")
            vars(holder).update(names)
            exec(compile(text, path, "exec"), vars(holder))
        else:
            holder = import_module(module)
        return attrgetter(attribute)(holder), text
    except (Exception, SystemExit) as error:
        raise UsageError(f"--preprocess {name} cannot be loaded: {type(error).__name__}: {error}") from None
