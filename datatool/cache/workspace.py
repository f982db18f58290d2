"""The beginning and the verdict of a run that turns a source into a cached output."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import NamedTuple

from datatool.cache.contents import Contents
from datatool.cache.outputs import Outputs
from datatool.core.errors import DataError, Problem, UsageError, plural
from datatool.core.options import RunOptions
from datatool.storage import is_url, open_folder
from datatool.storage.folder import Folder, Source
from datatool.storage.owner import claim, contains, require_free
from datatool.urls.downloads import Downloads, UrlOptions
from datatool.workers import Pool, open_pool


class Workspace(NamedTuple):
    folder: Folder
    contents: Contents
    outputs: Outputs
    pool: Pool


@contextmanager
def open_workspace(
    source: Source | None,
    paths: Sequence[str],
    output: str,
    kind: str,
    run: RunOptions,
    urls: UrlOptions | None = None,
    welcome: Collection[str] = (),
) -> Iterator[Workspace]:
    """The output is ours alone until the end. A dry run only reads it."""
    folder, has_urls = open_folder(output), any(map(is_url, paths))
    if source is None and not has_urls:
        raise UsageError(
            "these are labels alone, with no images", hint="Give the folder of images as SOURCE."
        )
    if source and contains(output, source.location):
        raise UsageError(
            f"the output {output} holds the source {source.location}", hint="Give -o another folder."
        )
    require_free(folder, kind, welcome)
    writing = (
        nullcontext() if run.dry_run else claim(folder, kind, welcome, source.location if source else None)
    )
    with writing, open_pool(run) as pool:
        if source:
            pool.require_shared(source, paths)
        if not run.dry_run:
            pool.require_shared_output(folder)
        downloads = Downloads(source, folder)
        missing = downloads.missing(paths)
        failed = (
            downloads.download(missing, urls or UrlOptions(), pool) if missing and not run.dry_run else {}
        )
        contents = Contents(source if source and not has_urls else downloads, paths, folder, pool)
        contents.unreadable |= failed
        if run.dry_run:
            contents.expect(missing)
        try:
            yield Workspace(folder, contents, Outputs(folder, pool), pool)
        finally:
            if not run.dry_run:
                with suppress(OSError, DataError):  # the memo is not worth hiding the real error for
                    contents.save()
        if has_urls and not run.dry_run:
            downloads.keep_only(paths)


def settle_images(failed: Sequence[Problem], total: int, source: Source, run: RunOptions) -> set[str]:
    """The paths to go on without, if the run may go on."""
    headline = f"{len(failed):,} of {plural(total, 'image')} in {source.location} cannot be used"
    if len(failed) >= total:
        raise DataError(headline, failed, "There is nothing left to write. Check the source.")
    return {problem.path for problem in run.settle(headline, failed)}
