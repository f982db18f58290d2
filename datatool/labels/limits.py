"""How much a label file may hold. docs/labels.md states the same figures."""

from datatool.core.errors import DataError

LIMITS = {
    "bytes": 1 << 30,
    "rows": 20_000_000,
    "columns": 20_000,
    "cells": 200_000_000,
    "classes": 1_000_000,
}


def require_within(where: str, **counts: int) -> None:
    for unit, count in counts.items():
        if count > LIMITS[unit]:
            raise DataError(
                f"{where} has more than {LIMITS[unit]:,} {unit}, which is the limit",
                hint="Check that it is the right file, or divide the dataset.",
            )
