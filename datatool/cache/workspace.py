"""The beginning and the verdict of a run that turns a source into a cached output."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import NamedTuple

from datatool.cache.contents import Contents
from datatool.cache.outputs import Outputs
from datatool.core.errors import DataError, Problem, UsageError, plural
from datatool.core.options import RunOptions
from datatool.storage import open_folder
from datatool.storage.folder import Folder, Source
from datatool.storage.owner import claim, contains, require_free
from datatool.workers import Pool, open_pool


class Workspace(NamedTuple):
    folder: Folder
    contents: Contents
    outputs: Outputs
    pool: Pool


@contextmanager
def open_workspace(
    source: Source,
    paths: Sequence[str],
    output: str,
    kind: str,
    run: RunOptions,
    welcome: Collection[str] = (),
) -> Iterator[Workspace]:
    """The output is ours alone until the end. A dry run only reads it."""
    if contains(output, source.location):
        raise UsageError(
            f"the output {output} holds the source {source.location}", hint="Give -o another folder."
        )
    folder = open_folder(output)
    require_free(folder, kind, welcome)
    with (
        nullcontext() if run.dry_run else claim(folder, kind, welcome, source.location),
        open_pool(run) as pool,
    ):
        contents = Contents(source, paths, folder, pool)
        try:
            yield Workspace(folder, contents, Outputs(folder, pool), pool)
        finally:
            if not run.dry_run:
                with suppress(OSError):  # the memo is not worth hiding the real error for
                    contents.save()


def settle_images(failed: Sequence[Problem], total: int, source: Source, run: RunOptions) -> set[str]:
    """The paths to go on without, if the run may go on."""
    headline = f"{len(failed):,} of {plural(total, 'image')} in {source.location} cannot be used"
    if len(failed) >= total:
        raise DataError(headline, failed, "There is nothing left to write. Check the source.")
    return {problem.path for problem in run.settle(headline, failed)}
