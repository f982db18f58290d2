from typing import Any

import click

import datatool
from datatool.cli.options import output
from datatool.cli.shell import Result, command
from datatool.cli.tables import print_parts
from datatool.core.errors import plural, printable
from datatool.exports.formats import FORMATS


def _show(result: Result) -> None:
    print_parts(result)
    click.echo(
        f"{plural(result['samples'], 'sample')} as {result['to']}, in {plural(result['files'], 'file')}"
    )
    if "read_back" in result:
        click.echo(printable(f"datatool index reads them back with {result['read_back']}"))


@command(_show)
@click.argument("source", type=click.Path())
@click.option("--to", type=click.Choice(FORMATS), required=True, help="The last three take an index too.")
@output("The export's folder.")
@click.option(
    "--splits", type=click.Path(), help="For an index: the file that split wrote.  [default: its own parts]"
)
@click.option(
    "--fold", type=int, metavar="K", help="Export this fold as val, and the others as train.  [default: keep]"
)
def export(**options: Any) -> Result:
    """Write a dataset in another tool's format.

    \b
    Examples:
      datatool export build/photos --to parquet -o build/parquet
      datatool export build/index --splits build/splits.csv --to lists -o build/lists
    """
    return datatool.export(**options)
