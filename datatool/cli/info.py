from typing import Any

import click

import datatool
from datatool.cli.shell import Result, command
from datatool.cli.tables import print_parts


@command(print_parts)
@click.argument("folder", type=click.Path())
def info(**options: Any) -> Result:
    """Show what a dataset or an index holds.

    \b
    Example:
      datatool info build/photos
    """
    return datatool.info(**options)
