"""The many ways in which people name a part."""

import re
from collections.abc import Iterable

_WORDS = {
    **dict.fromkeys(("train", "training", "trainset", "trainval", "trn"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
# Words that say nothing of what a folder or a file holds.
_FILLERS = {
    *("image", "images", "img", "imgs", "photo", "photos", "picture", "pictures", "pics", "files", "list"),
    *("jpg", "jpeg", "png", "tif", "jpegimages", "data", "dataset", "set", "split", "seg", "stg", "v"),
    *("label", "labels", "unlabeled", "unlabelled", "unknown", "all", "raw", "input", "resized"),
}


def words(name: str) -> list[str]:
    """`TrainSet_2017` is train and set."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def says_nothing(name: str) -> bool:
    """Whether a name, such as `images`, is too plain to be a class."""
    return bool(words(name)) and _FILLERS.issuperset(words(name))


def part_named(name: str) -> str | None:
    """The part that a name such as `Training`, `seg_train`, `val2017` or `fold_3` stands for."""
    telling = [word for word in words(name) if word not in _FILLERS]
    if telling == ["fold"] and (fold := re.search(r"fold[ _-]?([0-9]{1,6})", name.lower())):
        return f"fold{int(fold[1])}"
    return _WORDS.get(telling[0]) if len(telling) == 1 else None


def parts_among(names: Iterable[str]) -> dict[str, str]:
    """The names that stand for parts. Beside each other, `cars_train` and `cars_test` do too."""
    found: dict[str, str] = {}
    by_rest: dict[tuple[str, ...], dict[str, str]] = {}
    for name in names:
        if part := part_named(name):
            found[name] = part
        elif named := [_WORDS[word] for word in words(name) if word in _WORDS]:
            rest = tuple(word for word in words(name) if word not in _WORDS)
            by_rest.setdefault(rest, {})[name] = named[0]
    for alike in by_rest.values():
        if len(set(alike.values())) > 1:
            found |= alike
    vague = {name for name in found if {"dev", "eval"} & set(words(name))}
    sure = {name: part for name, part in found.items() if name not in vague}
    return sure if "val" in sure.values() else found  # beside val, eval may be a test


def part_in_cell(cell: str) -> str | None:
    """The part that a cell gives: a name or a fold's number. It is "" for none, and None for nonsense."""
    if fold := re.fullmatch(r"([0-9]{1,6})(\.0*)?", cell):
        return f"fold{int(fold[1])}"
    return "" if cell.lower() in ("", "-1", "-1.0", "unassigned") else part_named(cell)
