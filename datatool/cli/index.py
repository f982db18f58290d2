from typing import Any

import click

import datatool
from datatool.cli.options import output
from datatool.cli.options.labels import label_options
from datatool.cli.options.running import dry_run, on_error
from datatool.cli.shell import Result, command
from datatool.cli.tables import print_parts, print_table


def print_first_rows(result: Result) -> None:
    """The first samples of a `--dry-run`. Other results have none."""
    if rows := result.get("first_rows"):
        cells = ([row["path"], ", ".join(map(str, row["labels"])), row["part"]] for row in rows)
        print_table(["path", "labels", "part"], cells)
        click.echo()


def _show(result: Result) -> None:
    print_first_rows(result)
    print_parts(result)
    if result.get("dry_run"):
        click.echo(f"Would index {result['samples']:,} samples. Nothing was written.")


@command(_show)
@click.argument("source", type=click.Path(), required=False)
@output("The index folder. Not needed with --dry-run.", required=False)
@label_options
@on_error
@dry_run
def index(**options: Any) -> Result:
    """List the images of SOURCE with their labels.

    The layout is found from SOURCE, unless --labels names a label file. Without SOURCE, the labels are
    indexed alone.

    \b
    Examples:
      datatool index photos -o build/index
      datatool index photos --labels tags.csv --label-separator space -o build/index
    """
    return datatool.index(**options)
