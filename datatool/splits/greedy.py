"""The first pass of balancing: each item in turn goes where its strata are lacking most.

An item is a group or a lone sample. Its tally counts its samples in each stratum, and its size is one
more column. All arithmetic is on whole numbers, so that no CPU or library version can change a split.
"""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from heapq import heapify, heapreplace
from itertools import groupby
from math import isqrt, lcm
from typing import NamedTuple

Tally = tuple[int, ...]  # rising column numbers, each as often as it counts

_ONE = 1 << 40  # the weight of a column that has one sample


class Task(NamedTuple):
    """What both passes work on."""

    tallies: list[Tally]  # of the items to place, in seeded order
    held: list[list[int]]  # columns × parts: the samples that have their part already
    totals: list[int]  # of each column, over the held samples and the items
    shares: list[Fraction]


def place(task: Task, luck: Sequence[int]) -> tuple[list[int], list[list[int]]]:
    """The part of each item, and the counts by column and part. `luck` has a seeded number for each item."""
    scale = lcm(*(share.denominator for share in task.shares))
    shares = [int(share * scale) for share in task.shares]
    parts = range(len(shares))
    counts = [list(row) for row in task.held]
    placed = [sum(row) for row in counts]
    weights = [_ONE // isqrt(max(total, 1) << 20) for total in task.totals]
    where = [0] * len(task.tallies)

    # Items with one tally are alike, so the parts are weighed once for all of them.
    for tally, run in groupby(_hardest_first(task, luck), task.tallies.__getitem__):
        items = list(run)
        surplus, due, step = [0] * len(shares), 0, 0
        columns = Counter(tally).items()
        for column, count in columns:
            pull = weights[column] * count
            placed[column] += count * len(items)
            surplus = [sofar + pull * has for sofar, has in zip(surplus, counts[column], strict=True)]
            due += pull * placed[column]
            step += pull * count * scale
        turn = luck[items[0]]  # ties between parts fall by the seed
        queue = [(surplus[p] * scale - due * shares[p], (p + turn) % len(shares), p) for p in parts]
        heapify(queue)
        taken = []
        for _ in items:
            cost, tie, part = queue[0]
            heapreplace(queue, (cost + step, tie, part))
            taken.append(part)
        for item, part in zip(items, taken, strict=True):
            where[item] = part
            for column, count in columns:
                counts[column][part] += count
    return where, counts


def _hardest_first(task: Task, luck: Sequence[int]) -> list[int]:
    """Large items and rare strata go first, while small and common ones are left to even things out.

    The seed stirs this order. Otherwise groups that all differ would be dealt alike under every seed.
    """
    rarity = [_ONE // max(total, 1) for total in task.totals]
    ranks: dict[Tally, int] = {}
    for item, tally in enumerate(task.tallies):
        if tally not in ranks:
            norm = sum(rarity[column] * count * count for column, count in Counter(tally).items())
            ranks[tally] = item - norm * (256 + (luck[item] >> 16) % 768) * len(luck)
    return sorted(range(len(luck)), key=lambda item: ranks[task.tallies[item]])
