"""The many ways in which people name a part."""

import re

_WORDS = {
    **dict.fromkeys(("train", "training", "trainset", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset"), "val"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}


def part_named(name: str) -> str | None:
    if fold := re.fullmatch(r"fold[ _-]?([0-9]{1,6})", name.lower()):
        return f"fold{int(fold[1])}"
    return _WORDS.get(name.lower())
