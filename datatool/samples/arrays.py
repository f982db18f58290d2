"""Sparse labels as dense arrays."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray


def nhot_array(labels: Sequence[Sequence[int]], classes: int) -> NDArray[np.uint8]:
    nhot = np.zeros((len(labels), classes), np.uint8)
    rows = np.repeat(np.arange(len(labels)), np.fromiter(map(len, labels), np.int64))
    nhot[rows, np.fromiter(chain.from_iterable(labels), np.int64)] = 1
    return nhot


def target_array(labels: Sequence[Sequence[Any]], targets: int) -> NDArray[np.float32]:
    """A sample without targets is a row of NaN."""
    missing = [np.nan] * targets
    return np.array([values or missing for values in labels], np.float32).reshape(len(labels), targets)
