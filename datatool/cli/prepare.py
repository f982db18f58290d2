from typing import Any

import click

import datatool
from datatool.cli.index import print_first_rows
from datatool.cli.options import output
from datatool.cli.options.images import cache_options, image_options, shard_size
from datatool.cli.options.labels import label_options
from datatool.cli.options.running import dry_run, on_error, private_urls, workers
from datatool.cli.options.splits import lock_options, split_options
from datatool.cli.shell import Result, command
from datatool.cli.work import print_dataset


def _show(result: Result) -> None:
    print_first_rows(result)
    print_dataset(result)


@command(_show)
@click.argument("source", type=click.Path(), required=False)
@output("The dataset folder.")
@label_options
@split_options
@lock_options
@image_options
@shard_size
@cache_options
@private_urls
@workers
@on_error
@dry_run
def prepare(**options: Any) -> Result:
    """Turn the images of SOURCE into a dataset.

    This is index, split and pack in a row, with a lock file that keeps each sample in its part.
    A second run does only the work that changed.

    \b
    Example:
      datatool prepare photos --size 256 --folds 5 -o build/photos
    """
    return datatool.prepare(**options)
