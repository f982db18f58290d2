"""The sample that a path in a user's file means."""

from collections.abc import Sequence

from datatool.labels.lookup import Lookup, split_suffix


class Finder:
    def __init__(self, paths: Sequence[str]) -> None:
        self.positions = {path: at for at, path in enumerate(paths)}
        self._lookup = Lookup(list(paths))

    def find(self, name: str) -> list[int]:
        """The sample of this path or else all that it could mean, as label files are matched."""
        if name in self.positions:
            return [self.positions[name]]
        suffix = split_suffix(name)[1]
        paths = (candidate.path for candidate in self._lookup.candidates(name)) if name else ()
        return [self.positions[path] for path in paths if suffix in ("", split_suffix(path)[1])]
