from typing import Any

import click

import datatool
from datatool.cli.options.running import jobs
from datatool.cli.shell import Result, command, printable
from datatool.core.errors import Problem, describe, plural


def _show(result: Result) -> None:
    if result["ok"]:
        click.echo(f"OK: {plural(result['shards'], 'shard')} with {plural(result['samples'], 'sample')}")
        return
    problems = [Problem(**problem) for problem in result["problems"]]
    headline = f"Error: the dataset has {plural(len(problems), 'bad file')}"
    hint = "Run prepare or pack again to repair it, or copy it again."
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
