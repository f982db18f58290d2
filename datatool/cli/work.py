"""The closing lines of the commands that encode images."""

import click

from datatool.cli.shell import Result
from datatool.cli.tables import print_parts
from datatool.core.errors import plural, printable


def print_work(result: Result) -> None:
    counts = ", ".join(f"{result[name]:,} {name}" for name in ("encoded", "reused", "rejected"))
    line = f"{plural(result['samples'], 'sample')}: {counts}"
    if "shards_built" in result:
        line += f"; {plural(result['shards_built'], 'shard')} built, {result['shards_kept']:,} kept"
    if result["dry_run"]:
        line = "\n".join(
            [f"A real run would give {line}", *(f"  {why}" for why in result["why"]), "Nothing was written."]
        )
    click.echo(printable(line))


def print_dataset(result: Result) -> None:
    print_parts(result)
    print_work(result)
