"""The progress bar, for terminals."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from datatool.core.messages import Advance


@contextmanager
def bar(title: str, total: int, unit: str) -> Iterator[Advance]:
    columns = (
        TextColumn(title),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn(f"{{task.fields[rate]:,.0f}} {unit}/s"),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    # Work arrives a shard at a time, so the estimate looks far back.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, speed_estimate_period=600
    ) as progress:
        task, start, done = progress.add_task(title, total=total, rate=0), time.monotonic(), 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            progress.update(task, advance=count, rate=done / max(time.monotonic() - start, 1e-3))

        yield advance
