"""What a user's function is made of, as plain data that is equal from run to run.

It covers the code, the parameters (defaults, closure, `partial`, an object's attributes) and what
the code names in its own module. Code in other modules counts by its name and its package's version.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from datatool.core.hashing import digest


def fingerprint(function: Any) -> object:
    inner = function
    while isinstance(inner, partial) or hasattr(inner, "__wrapped__"):
        inner = inner.func if isinstance(inner, partial) else inner.__wrapped__
    return _Walk(getattr(inner, "__module__", None)).describe(function)


class _Walk:
    def __init__(self, home: str | None) -> None:
        self.home = home
        self.open: set[int] = set()
        self.described: list[FunctionType] = []  # held, so that their ids stay theirs

    def describe(self, value: Any) -> object:
        if value is None or isinstance(value, bool | int | float | complex | str):
            return repr(value)
        if isinstance(value, bytes | bytearray):
            return digest(bytes(value))
        if id(value) in self.open:
            return ["seen", getattr(value, "__qualname__", "") if isinstance(value, FunctionType) else ""]
        self.open.add(id(value))
        parts = [self.describe(part) for part in self._parts(value)]
        if isinstance(value, FunctionType):
            self.described.append(value)  # once is enough, however many others call it
        else:
            self.open.remove(id(value))
        return [
            type(value).__name__,
            *(sorted(parts, key=str) if isinstance(value, set | frozenset) else parts),
        ]

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, list | tuple | set | frozenset):
            yield from value
        elif isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_consts, value.co_names)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, ModuleType):
            yield from (value.__name__, _version(value.__name__))
        elif isinstance(value, FunctionType):
            yield from (value.__defaults__, value.__kwdefaults__)
            yield [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
            if value.__globals__.get("__name__") == self.home or value.__module__ == self.home:
                yield value.__code__
                yield {
                    name: value.__globals__[name]
                    for name in _names(value.__code__)
                    if name in value.__globals__
                }
            else:
                yield from (value.__qualname__, _version(value.__module__))
        elif isinstance(value, type):
            yield from (value.__qualname__, _version(value.__module__))
            if value.__module__ == self.home:
                yield value.__bases__
                yield {name: _unwrap(part) for name, part in vars(value).items() if _is_written(name, part)}
        else:
            yield from (type(value), getattr(value, "__wrapped__", None))
            with suppress(Exception):  # what cannot be pickled counts by its type alone
                state = value.__reduce_ex__(4)
                yield [list(part) if isinstance(part, Iterator) else part for part in state]


def _names(code: CodeType) -> list[str]:
    nested = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return sorted({*code.co_names, *nested} - {"__file__"})


def _version(module: str | None) -> str:
    return str(getattr(sys.modules.get(str(module).partition(".")[0]), "__version__", ""))


def _is_written(name: str, member: object) -> bool:
    """Whether the author of a class wrote this member, and not Python."""
    return isinstance(member, FunctionType) or not (name.startswith("__") or name == "_abc_impl")


def _unwrap(member: object) -> object:
    return getattr(member, "fget", None) or getattr(member, "__func__", member)
