"""Join all that decides a sample's part. From the strongest:

1. a test part that the source gives, and validation rows that the user names
2. a `--keep` file
3. the source's other parts, unless `--folds` or `--val` deal them anew
4. the lock file
5. the part of the sample's group
6. the part of a locked file that has the same content
7. the method
"""

from collections.abc import Mapping, Sequence

from datatool.core.errors import DataError, Problem, plural
from datatool.samples.table import Samples, part_order
from datatool.splits.fastai import deal_as_fastai
from datatool.splits.file import read_kept
from datatool.splits.groups import find_groups
from datatool.splits.layout import Layout, lay_out
from datatool.splits.named import with_named_val
from datatool.splits.options import SplitOptions
from datatool.splits.review import members, review
from datatool.splits.strata import Strata, find_strata
from datatool.splits.stratify import stratify


def deal(samples: Samples, options: SplitOptions, copies: Sequence[Sequence[int]] = ()) -> list[str]:
    """A part for each sample. `copies` are sets of positions that count as groups too."""
    return deal_around(samples, options, copies, locked={}, twins={})


def deal_around(
    samples: Samples,
    options: SplitOptions,
    copies: Sequence[Sequence[int]],
    locked: Mapping[int, str],
    twins: Mapping[int, str],
) -> list[str]:
    """As `deal`, around the parts that a lock gives to its own samples and to new copies of them."""
    samples = with_named_val(samples, options)
    groups = find_groups(samples, options, copies)
    kept = read_kept(options.keep, samples) if options.keep else {}
    # A lock has its options in it, so its sizes tell nothing, unless its folds came from elsewhere.
    earlier = kept.values() or [part for part in locked.values() if part.startswith("fold")]
    layout = lay_out(samples, options, earlier)
    _require_keepable(samples, options, layout, kept)

    parts = [part if part in layout.settled else "" for part in samples.given_parts]
    held = _still_open(samples, options, layout, locked) | kept
    for position, part in held.items():
        parts[position] = part
    _require_whole(samples, groups, held, kept)
    _follow_groups(samples, parts, groups, held, _still_open(samples, options, layout, twins))

    if "" in parts:
        if options.method == "fastai" and not held and layout.settled == ["test"]:
            deal_as_fastai(parts, samples.rows, layout.shares, options.seed)
        else:
            stratified = options.method == "stratified"
            strata = (
                find_strata(samples, len(layout.shares)) if stratified else Strata([], [()] * len(samples))
            )
            open_groups = [[at for at in group if not parts[at]] for group in groups]
            stratify(parts, samples.paths, strata, [g for g in open_groups if g], layout.shares, options.seed)
    review(samples, parts, groups, layout, held=bool(held))
    return parts


def _still_open(
    samples: Samples, options: SplitOptions, layout: Layout, locked: Mapping[int, str]
) -> dict[int, str]:
    """The locked parts that the source does not overrule."""
    dealt = {*layout.shares, "train", *(["test"] if options.test else [])}
    given = samples.given_parts
    return {
        at: part
        for at, part in locked.items()
        if (part in dealt and given[at] not in layout.settled if given[at] else layout.admits(part))
        and (part != "train" or "train" in layout.shares or options.method == "fastai")
    }


def _require_keepable(
    samples: Samples, options: SplitOptions, layout: Layout, kept: Mapping[int, str]
) -> None:
    strange = [part for part in part_order(kept.values()) if not layout.admits(part)]
    if strange:
        raise DataError(
            f"{options.keep} has samples in {', '.join(strange)}, "
            f"and this split has the parts {', '.join(part_order([*layout.shares, *layout.settled]))}",
            hint="Give the options that made that file, or leave out --keep.",
        )
    firm = ("test", "val") if options.names_val else ("test",)
    clashes = [
        Problem(samples.paths[at], f"kept in {part}, but given as {samples.given_parts[at]}")
        for at, part in sorted(kept.items())
        if samples.given_parts[at] in firm and samples.given_parts[at] != part
    ]
    if clashes:
        raise DataError(
            f"{options.keep} cannot be kept for {plural(len(clashes), 'sample')}",
            clashes,
            "Take their rows out of that file.",
        )


def _require_whole(
    samples: Samples, groups: list[list[int]], held: Mapping[int, str], kept: Mapping[int, str]
) -> None:
    torn = [group for group in groups if len({held[at] for at in group if at in held}) > 1]
    if not torn:
        return
    by_lock = any(at in held and at not in kept for group in torn for at in group)
    raise DataError(
        f"{plural(len(torn), 'group')} cannot stay whole: "
        f"the {'lock' if by_lock else '--keep'} file holds members in different parts",
        members(samples, torn, lambda at: held.get(at, "new")),
        "Mend the groups, or pass --resplit to deal every sample anew."
        if by_lock
        else "Give each group one part in that file, or take its rows out, or leave out --keep.",
    )


def _follow_groups(
    samples: Samples,
    parts: list[str],
    groups: list[list[int]],
    held: Mapping[int, str],
    twins: Mapping[int, str],
) -> None:
    """Send open samples after their group and, failing that, after their twin."""
    for group in groups:
        if all(parts[at] for at in group):
            continue
        holds = [held[at] for at in group if at in held]
        settled = [parts[at] for at in group if parts[at] not in ("", "test")]  # a given test never grows
        leads = part_order(holds or settled or [twins[at] for at in group if at in twins])
        for at in group:
            if leads and not parts[at]:
                # Where the source itself cuts the group, each member stays on its side.
                parts[at] = (
                    samples.given_parts[at]
                    if settled and not holds and samples.given_parts[at]
                    else leads[-1]
                )
    for at, part in twins.items():
        parts[at] = parts[at] or part
