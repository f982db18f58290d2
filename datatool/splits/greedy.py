"""The first pass of balancing: each item in turn goes to the part that lacks its columns most.

An item is a group or a lone sample. Its tally counts its samples in each column: the strata, and the
size. All arithmetic is on whole numbers, so that no CPU or library version can change a split.
"""

from collections.abc import Sequence
from fractions import Fraction
from heapq import heapify, heapreplace
from itertools import groupby
from math import isqrt, lcm
from typing import NamedTuple

Tally = tuple[int, ...]  # rising column numbers, each as often as it counts

_ONE = 1 << 40  # the weight of a column that has one sample


class Balancing(NamedTuple):
    """What both passes work on. Items with one tally are of one kind."""

    tallies: list[Tally]  # by kind
    kinds: list[int]  # by item; the items stand in seeded order
    held: list[list[int]]  # columns × parts: the samples that have their part already
    totals: list[int]  # by column, over the held samples and the items
    shares: list[Fraction]  # by part


class Placement(NamedTuple):
    parts: list[int]  # by item
    counts: list[list[int]]  # columns × parts, with the held samples


def counted(tally: Tally) -> list[tuple[int, int]]:
    """Each column of a tally, with its count."""
    counts = dict.fromkeys(tally, 0)
    for column in tally:
        counts[column] += 1
    return list(counts.items())


def place(balancing: Balancing, luck: Sequence[int]) -> Placement:
    """`luck` has a seeded number for each item."""
    scale = lcm(*(share.denominator for share in balancing.shares))
    shares = [int(share * scale) for share in balancing.shares]
    counts = [list(row) for row in balancing.held]
    placed = [sum(row) for row in counts]
    # Rare columns weigh more, but only by the root: else many tiny classes would all round towards train.
    weights = [_ONE // isqrt(max(total, 1) << 20) for total in balancing.totals]
    parts = [0] * len(balancing.kinds)

    for kind, run in groupby(_hardest_first(balancing, luck), balancing.kinds.__getitem__):
        items, columns = list(run), counted(balancing.tallies[kind])
        has, due, step = [0] * len(shares), 0, 0
        for column, count in columns:
            pull = weights[column] * count * scale
            placed[column] += count * len(items)
            has = [sofar + pull * more for sofar, more in zip(has, counts[column], strict=True)]
            due += weights[column] * count * placed[column]
            step += pull * count
        # The parts are weighed once for a kind, since each of its items adds the same step.
        turn = luck[items[0]]  # ties fall by the seed
        queue = [(has[p] - due * share, (p + turn) % len(shares), p) for p, share in enumerate(shares)]
        heapify(queue)
        for item in items:
            surplus, tie, part = queue[0]
            heapreplace(queue, (surplus + step, tie, part))
            parts[item] = part
            for column, count in columns:
                counts[column][part] += count
    return Placement(parts, counts)


def _hardest_first(balancing: Balancing, luck: Sequence[int]) -> list[int]:
    """Large items and rare strata go first, while small and common ones are left to even things out.

    The seed stirs this order. Otherwise groups that all differ would be dealt alike under every seed.
    """
    rarity = [_ONE // max(total, 1) for total in balancing.totals]
    ranks = [0] * len(balancing.tallies)
    for item, kind in enumerate(balancing.kinds):
        if not ranks[kind]:
            norm = sum(rarity[column] * count * count for column, count in counted(balancing.tallies[kind]))
            ranks[kind] = item - norm * (256 + (luck[item] >> 16) % 768) * len(luck)
    return sorted(range(len(luck)), key=lambda item: ranks[balancing.kinds[item]])
