"""Give every open sample a part, so that each stratum and the sizes come close to the parts' shares."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction

import xxhash

from datatool.splits.greedy import Balancing, Placement, Tally, place
from datatool.splits.strata import Strata


def stratify(
    parts: list[str],
    paths: list[str],
    strata: Strata,
    groups: list[list[int]],
    shares: Mapping[str, Fraction],
    seed: int,
) -> None:
    """Fill the blanks in `parts`. Each of `groups` is all blank, and gets one part."""
    names = list(shares)
    # A group is known by its first path, so that neither the order of rows nor the group's name counts.
    members = {min(group, key=paths.__getitem__): group for group in groups}
    followers = {position for group in groups for position in group} - members.keys()
    leaders = [at for at, part in enumerate(parts) if not part and at not in followers]
    luck = array("Q", (xxhash.xxh3_64_intdigest(path.encode(errors="replace"), seed) for path in paths))
    leaders.sort(key=luck.__getitem__)

    balancing = _balancing(parts, strata, leaders, members, shares)
    placement = place(balancing, array("Q", map(luck.__getitem__, leaders)))
    if not _is_even(balancing, placement):
        from datatool.splits.swaps import improve  # NumPy is slow to import, and most splits need no swaps

        placement = improve(balancing, placement, seed)
    for at, part in zip(leaders, placement.parts, strict=True):
        for position in members.get(at, (at,)):
            parts[position] = names[part]


def _balancing(
    parts: list[str],
    strata: Strata,
    leaders: list[int],
    members: Mapping[int, list[int]],
    shares: Mapping[str, Fraction],
) -> Balancing:
    """The columns are the strata, then the samples without a label, then the size."""
    no_label, size = len(strata.names), len(strata.names) + 1

    def columns(position: int) -> Tally:
        return (*(strata.of_sample[position] or [no_label]), size)

    def tallies() -> Iterator[Tally]:
        for at in leaders:
            yield tuple(sorted(c for m in members[at] for c in columns(m))) if at in members else columns(at)

    numbers = {part: number for number, part in enumerate(shares)}
    held = [[0] * len(shares) for _ in range(size + 1)]
    for position, part in enumerate(parts):
        if part in numbers:
            for column in columns(position):
                held[column][numbers[part]] += 1

    kind_of: dict[Tally, int] = {}
    kinds = [kind_of.setdefault(tally, len(kind_of)) for tally in tallies()]
    distinct, totals = list(kind_of), [sum(row) for row in held]
    del kind_of
    for kind, items in Counter(kinds).items():
        for column in distinct[kind]:
            totals[column] += items
    return Balancing(distinct, kinds, held, totals, list(shares.values()))


def _is_even(balancing: Balancing, placement: Placement) -> bool:
    """Whether no part is empty, and each count is its share of the total, rounded up or down."""
    shares = [share.as_integer_ratio() for share in balancing.shares]
    return all(placement.counts[-1]) and all(
        abs(count * bottom - total * top) < bottom
        for row, total in zip(placement.counts, balancing.totals, strict=True)
        for count, (top, bottom) in zip(row, shares, strict=True)
    )
