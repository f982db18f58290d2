from typing import Any

import click

import datatool
from datatool.cli.options import output
from datatool.cli.options.running import dry_run, workers
from datatool.cli.options.splits import split_options
from datatool.cli.shell import Result, command
from datatool.cli.tables import print_parts


def _show(result: Result) -> None:
    print_parts(result)
    if result["dry_run"]:
        click.echo("Nothing was written.")


@command(_show)
@click.argument("index", type=click.Path())
@output("The splits file to write, with the columns path and part.")
@split_options
@workers
@dry_run
def split(index: str, output: str, **options: Any) -> Result:
    """Deal an index's samples into balanced parts.

    \b
    Example:
      datatool split build/index --folds 5 --group patient -o build/splits.csv
    """
    return datatool.split(index, output, **options)
