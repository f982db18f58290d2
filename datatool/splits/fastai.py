"""The validation rows of fastai 0.7's `get_cv_idxs`, for results that compare with old notebooks."""

from collections.abc import Mapping
from fractions import Fraction

from datatool.core.errors import plural
from datatool.core.messages import say


def deal_as_fastai(parts: list[str], rows: list[int], shares: Mapping[str, Fraction], seed: int) -> None:
    """Fill the blanks in `parts`. They are counted in the label file's order, which `rows` gives."""
    from numpy.random import RandomState  # unlike NumPy's newer generators, its stream is frozen

    blanks = sorted((at for at, part in enumerate(parts) if not part), key=rows.__getitem__)
    shuffled = [blanks[row] for row in RandomState(seed).permutation(len(blanks))]
    for position in blanks:
        parts[position] = "train"
    for block, part in enumerate(part for part in shares if part != "train"):
        size = int(float(shares[part]) * len(blanks))  # in floating point, as fastai rounds it
        for position in shuffled[block * size : (block + 1) * size]:
            parts[position] = part
    if "train" not in shares and (left := sum(parts[at] == "train" for at in blanks)):
        say(f"fastai's folds leave {plural(left, 'sample')} over: the part train, which every fold trains on")
