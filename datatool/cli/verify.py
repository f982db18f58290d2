from typing import Any

import click

import datatool
from datatool.cli.options.running import jobs
from datatool.cli.shell import Result, command
from datatool.core.errors import Problem, describe, plural, printable


def _show(result: Result) -> None:
    if result["ok"]:
        click.echo(f"OK: {plural(result['shards'], 'shard')} with {plural(result['samples'], 'sample')}")
        return
    problems = [Problem(**problem) for problem in result["problems"]]
    headline = f"Error: the dataset has {plural(len(problems), 'bad file')}"
    hint = "Copy it again, or run prepare or pack again: with --rebuild, if a plain run sees no damage."
    click.echo(printable(describe(headline, problems, hint, most=len(problems))), err=True)


@command(_show)
@click.argument("dataset", type=click.Path())
@jobs
def verify(**options: Any) -> Result:
    """Check each shard against the manifest.

    \b
    Example:
      datatool verify build/photos
    """
    return datatool.verify(**options)
