"""Know a lock's samples again, after files were moved, renamed, copied or edited."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple


class Entry(NamedTuple):
    path: str
    content: str  # its hash; empty for a file that could never be read
    part: str


def match(
    paths: list[str], hashes: Mapping[str, str], entries: Sequence[Entry]
) -> tuple[dict[int, int], dict[int, str]]:
    """By position: the number of a sample's entry or, for a copy or an edit of a locked file, its part.

    Content counts before the path, since it is content that must not pass from test into training.
    """
    contents = [hashes.get(path, "") for path in paths]
    if (
        [entry.path for entry in entries] == paths
        and [entry.content for entry in entries] == contents
        and all(contents)
    ):
        return {at: at for at in range(len(paths))}, {}  # nothing changed, as in most runs
    exact = {entries[number][:2]: number for number in reversed(range(len(entries)))}
    known = {
        at: exact[key] for at, key in enumerate(zip(paths, contents, strict=True)) if key[1] and key in exact
    }

    def pair(positions: list[int], key: Callable[[str, str], Hashable]) -> list[int]:
        """Give each sample the first free entry with its key, and return the samples that got none."""
        if not positions:
            return []
        claimed = set(known.values())
        free: dict[Hashable, list[int]] = {}
        for number in reversed(range(len(entries))):
            if number not in claimed:
                free.setdefault(key(*entries[number][:2]), []).append(number)
        for at in positions:
            if numbers := free.get(key(paths[at], contents[at])):
                known[at] = numbers.pop()
        return [at for at in positions if at not in known]

    unknown = [at for at, content in enumerate(contents) if content and at not in known]
    # Of several equal files that moved, each is likeliest to have kept its name.
    unknown = pair(unknown, lambda path, content: (path.rpartition("/")[2], content))
    unknown = pair(unknown, lambda path, content: content)
    part_of = {entry.content: entry.part for entry in reversed(entries)} if unknown else {}
    twins = {at: part_of[contents[at]] for at in unknown if contents[at] in part_of}
    unknown = [at for at in range(len(paths)) if at not in known and at not in twins]
    unknown = pair(unknown, lambda path, content: path)
    # A file may be edited while its original is put aside under another name, which then has the entry.
    part_at = {entry.path: entry.part for entry in reversed(entries)} if unknown else {}
    return known, twins | {at: part_at[paths[at]] for at in unknown if paths[at] in part_at}
