"""The part that a folder's name, or `--part`, gives to the images that rows name below it."""

from functools import cache

from datatool.labels.job import Job
from datatool.labels.parts import parts_among


class FolderParts:
    def __init__(self, job: Job) -> None:
        self.named = job.options.part_folders
        children: dict[str, set[str]] = {}
        for folder in {path.rpartition("/")[0] for path in job.images}:
            steps = folder.split("/")
            for depth, step in enumerate(steps):
                children.setdefault("".join(f"{above}/" for above in steps[:depth]), set()).add(step)
        self._found: dict[str, str] = {}
        for parent, names in children.items():
            parts = parts_among(names)
            if set(parts) == names or len(set(parts.values())) > 1:  # among car and bus, train is a class
                self._found |= {f"{parent}{name}/": part for name, part in parts.items()}
        self.of = cache(self._of)

    def _of(self, folder: str) -> str:
        above = [folder[: at + 1] for at, sign in enumerate(folder) if sign == "/"]
        named = (self.named[place] for place in reversed(above) if place in self.named)
        return next(named, "") or next((self._found[place] for place in above if place in self._found), "")
