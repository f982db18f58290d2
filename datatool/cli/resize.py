from typing import Any

import click

import datatool
from datatool.cli.options import output
from datatool.cli.options.images import cache_options, image_options
from datatool.cli.options.running import dry_run, on_error, workers
from datatool.cli.shell import Result, command
from datatool.cli.work import print_work


@command(print_work)
@click.argument("source", type=click.Path())
@output("The folder that mirrors SOURCE.")
@image_options
@cache_options
@workers
@on_error
@dry_run
def resize(**options: Any) -> Result:
    """Mirror a folder, with resized images.

    Images keep their names and formats unless --format is given, and label files are copied.

    \b
    Example:
      datatool resize photos --size 256 -o build/photos-256
    """
    return datatool.resize(**options)
