"""Our own error for a file that a library cannot read."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from datatool.core.errors import DataError, Error


@contextmanager
def reading(where: str, kind: str) -> Iterator[None]:
    """Libraries answer a damaged file with errors of every type, and an odd one with warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Error:
        raise
    except Exception as error:
        raise DataError(f"{where} is not {kind}, or is damaged: {error}", hint="Save it again.") from None
