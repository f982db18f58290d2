"""Give every open sample a part, so that each stratum and the sizes come close to the parts' shares."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction

import xxhash

from datatool.splits import greedy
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
    no_label, size = len(strata.names), len(strata.names) + 1
    held = [[0] * len(names) for _ in range(size + 1)]
    for (labels, part), count in Counter(
        pair for pair in zip(strata.of_sample, parts, strict=True) if pair[1] in shares
    ).items():
        for column in (*(labels or [no_label]), size):
            held[column][names.index(part)] += count

    # A group is known by its first path, so that neither the order of rows nor its name counts.
    members = {min(group, key=paths.__getitem__): group for group in groups}
    grouped = {position for group in groups for position in group}
    leaders = [at for at, part in enumerate(parts) if not part and (at in members or at not in grouped)]
    luck_of = {at: xxhash.xxh3_64_intdigest(paths[at].encode(errors="surrogatepass"), seed) for at in leaders}
    leaders.sort(key=luck_of.__getitem__)
    luck = [luck_of[at] for at in leaders]

    def tally(at: int) -> greedy.Tally:
        if at not in members:
            return (*(strata.of_sample[at] or [no_label]), size)
        return tuple(sorted(c for m in members[at] for c in (*(strata.of_sample[m] or [no_label]), size)))

    tallies = [tally(at) for at in leaders]
    counted = Counter(column for each in tallies for column in each)
    totals = [sum(row) + counted[column] for column, row in enumerate(held)]
    where, counts = greedy.place(greedy.Task(tallies, held, totals, list(shares.values())), luck)
    for at, part in zip(leaders, where, strict=True):
        for position in members.get(at, (at,)):
            parts[position] = names[part]
