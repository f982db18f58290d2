"""How the work speaks while it runs: messages go to the `datatool` logger, progress to a hook."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from datatool.core.errors import Problem, describe, printable

Advance = Callable[[int], None]

logger = logging.getLogger("datatool")


def say(message: str) -> None:
    """Tell what was found or chosen."""
    logger.info("%s", printable(message))


def notice(message: str, problems: Iterable[Problem] = ()) -> None:
    """Warn of something that does not stop the run. `--json` keeps every problem."""
    listed = list(problems)
    logger.warning("%s", describe(message, listed, most=10), extra={"headline": message, "problems": listed})


@contextmanager
def _no_bar(title: str, total: int, unit: str) -> Iterator[Advance]:
    yield lambda count: None


progress_bar: ContextVar[Callable[[str, int, str], AbstractContextManager[Advance]]] = ContextVar(
    "progress_bar", default=_no_bar
)


def progress(title: str, total: int, unit: str = "images") -> AbstractContextManager[Advance]:
    return progress_bar.get()(title, total, unit)
