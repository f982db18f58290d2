"""What people call their columns. Each list holds its surest names first."""

import re
from collections.abc import Collection, Iterable, Sequence

_IMAGE = r"(image|img|file|photo|picture|pic)s?"
PATH = (
    rf"{_IMAGE}|({_IMAGE}){{0,2}}(path|url)s?|({_IMAGE}){{1,2}}(name|id|index)?s?|fname|fn",
    r"id|ids|idcode|name",
)
LABEL = (
    r"labels?|class(es)?|tags?|categor(y|ies)|targets?",
    r"(label|class|category)(name|id|index|idx)s?|.+(labels?|class|tags)",
    r"breed|species|diagnosis|dx",
)
PART_FLAGS = {"isvalid": "val", "isval": "val", "isvalidation": "val", "istest": "test"}  # true in that part
PART = (r"part", rf"split|subset|set|dataset|partition|phase|usage|{'|'.join(PART_FLAGS)}", r"k?fold(id)?")
CAPTION = (r"text|captions?|prompt|description",)


def plain(name: str) -> str:
    """`Image Index` and `image_index` are one name."""
    return re.sub(r"[\W_]", "", name.casefold())


def called(kind: Sequence[str], names: Iterable[str]) -> list[str]:
    """The names that fit the first pattern that any fits."""
    names = list(names)
    fitting = ([name for name in names if re.fullmatch(pattern, plain(name))] for pattern in kind)
    return next(filter(None, fitting), [])


def is_known(name: str) -> bool:
    return bool(called((*PATH, *LABEL, *PART), [name]))


def free_names(names: Collection[str], taken: Collection[str]) -> list[str]:
    """Names for the user's columns, beside those that a format uses itself."""
    used, free = {*taken, *names}, []
    for name in names:
        new_name = name
        while name in taken and new_name in used:
            new_name = f"original_{new_name}"
        used.add(new_name)
        free.append(new_name)
    return free
