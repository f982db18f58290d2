from typing import Any

import click

import datatool
from datatool.cli.options import output
from datatool.cli.options.images import cache_options, image_options, shard_size
from datatool.cli.options.running import dry_run, on_error, private_urls, workers
from datatool.cli.shell import Result, command
from datatool.cli.work import print_dataset


@command(print_dataset)
@click.argument("index", type=click.Path())
@output("The dataset folder.")
@click.option(
    "--splits", type=click.Path(), help="The file that split wrote.  [default: as split with no option]"
)
@image_options
@shard_size
@cache_options
@private_urls
@workers
@on_error
@dry_run
def pack(**options: Any) -> Result:
    """Write the samples of an index as shards.

    \b
    Example:
      datatool pack build/index --splits build/splits.csv --size 256 -o build/photos
    """
    return datatool.pack(**options)
