"""The options of `export`."""

from dataclasses import dataclass

from datatool.core.errors import UsageError
from datatool.core.options import require_choice, require_whole
from datatool.exports.formats import FORMATS
from datatool.storage import Location


@dataclass(frozen=True)
class ExportOptions:
    to: str = ""
    splits: Location | None = None
    fold: int | None = None

    def __post_init__(self) -> None:
        require_choice("--to", self.to, FORMATS)
        require_whole("--fold", self.fold, 0)
        if self.fold is not None and self.to == "dali":
            raise UsageError(
                "--fold does not apply to --to dali, which writes an index for each shard",
                hint="datatool info --shards --split train --fold K names a fold's shards.",
            )
