"""Images a second, decoded to arrays, beside webdataset on the same shards and cores; then memory."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import datatool
from benchmarks.measure import arguments, print_table
from benchmarks.photos import web_photos

BATCH = 64
Reader = Callable[[Path, int, int], Iterator[np.ndarray]]  # (folder, rank, ranks) to the labels of each step


def peer(folder: Path, rank: int, ranks: int, batched: bool = True) -> Iterator[np.ndarray]:
    import webdataset

    shards = sorted(map(str, folder.glob("shards/*.tar")))[rank::ranks]
    samples = webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8").to_tuple("jpg", "cls")
    return (labels for _, labels in (samples.batched(BATCH) if batched else samples))


def our_samples(folder: Path, rank: int, ranks: int) -> Iterator[np.ndarray]:
    return (label for _, label in datatool.Dataset(folder))


def our_batches(folder: Path, rank: int, ranks: int, **options: Any) -> Iterator[np.ndarray]:
    loader = datatool.Loader(
        datatool.Dataset(folder), BATCH, shuffle=True, rank=rank, world_size=ranks, **options
    )
    return (batch.labels for batch in loader)


def epoch(reader: Reader, folder: Path, cores: list[int], ranks: int, start: Any, rank: int) -> list[float]:
    """Seconds, images and the sum of their labels. Opening the dataset counts, and imports do not."""
    if psutil.LINUX:
        os.sched_setaffinity(0, cores)
    list(islice(reader(folder, rank, ranks), 3))
    start.wait()
    began = time.perf_counter()
    labels = np.hstack(list(reader(folder, rank, ranks)))
    return [time.perf_counter() - began, len(labels), labels.sum()]


def rate(reader: Reader, folder: Path, cores: list[int], ranks: int) -> float:
    """Images a second of `ranks` fresh processes together."""
    spawn, labels = multiprocessing.get_context("spawn"), datatool.Dataset(folder).labels
    with spawn.Manager() as manager, ProcessPoolExecutor(ranks, spawn) as pool:
        done = list(
            pool.map(partial(epoch, reader, folder, cores, ranks, manager.Barrier(ranks)), range(ranks))
        )
    seconds, images, total = zip(*done, strict=True)
    assert (sum(images), sum(total)) == (len(labels), labels.sum()), "a reader lost samples"
    return len(labels) / max(seconds)


def speeds(uneven: Path, square: Path, repeats: int) -> Iterator[list[object]]:
    cores = sorted(os.sched_getaffinity(0)) if psutil.LINUX else [0, 1]
    # On two cores webdataset runs as two processes that hand their batches to no one: its best case.
    cases = [
        ("1 core, single images", uneven, 1, partial(peer, batched=False), our_samples, 1),
        ("1 core, batches", square, 1, peer, our_batches, 1),
        ("2 cores, batches; ours on 2 threads", square, 2, peer, partial(our_batches, workers=2), 1),
        ("2 cores, batches; ours as 2 ranks", square, 2, peer, our_batches, 2),
    ]
    for title, folder, count, theirs, ours, ranks in cases:
        used = cores[:count]
        runs = [(rate(theirs, folder, used, count), rate(ours, folder, used, ranks)) for _ in range(repeats)]
        their_rate, our_rate = np.median(runs, axis=0)
        yield [title, f"{their_rate:,.0f}", f"{our_rate:,.0f}", f"{our_rate / their_rate:.2f}"]


def memory(folder: Path, options: dict[str, Any]) -> list[str]:
    """Resident megabytes, workers included: the median of each quarter of an epoch."""
    loader, process = (
        datatool.Loader(datatool.Dataset(folder), BATCH, shuffle=True, **options),
        psutil.Process(),
    )
    used = [sum(each.memory_info().rss for each in [process, *process.children()]) for _ in loader]
    return [f"{np.median(quarter) / 1e6:.0f}" for quarter in np.array_split(used, 4)]


def memories(folder: Path) -> Iterator[list[str]]:
    ways = {"serial": {}, "2 threads": {"workers": 2}, "2 processes": {"workers": 2, "pool": "processes"}}
    for title, options in ways.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield [title, *pool.submit(memory, folder, options).result()]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--images", type=int, default=8000)
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    args = parser.parse_args()
    photos, uneven, square = web_photos(args, args.images), args.work / "read-short", args.work / "read-crop"
    datatool.prepare(photos, uneven, size=256, resplit=True)
    datatool.prepare(photos, square, size=256, mode="crop", resplit=True)
    print(f"{args.images:,} web photos at 256 pixels; batches of {BATCH}; the target is a ratio of 2\n")
    print_table(["images a second", "webdataset", "datatool", "ratio"], speeds(uneven, square, args.repeats))
    print_table(["MB in quarter", "1", "2", "3", "4"], memories(square))


if __name__ == "__main__":
    main()
