"""Tables for people."""

from collections.abc import Iterable, Sequence

import click

from datatool.cli.shell import Result
from datatool.core.errors import plural, printable

MOST_CLASSES = 20


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], footer: Sequence[object] = ()
) -> None:
    """Numbers go to the right. Cells are plain text, never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        return Text(f"{value:,}" if isinstance(value, int) else printable(str(value)))

    body = list(rows)
    table = Table(box=box.SIMPLE, show_edge=False, show_footer=bool(footer))
    for place, title in enumerate(header):
        numeric = any(isinstance(row[place], int | float) for row in [*body, footer] if row)
        foot = cell(footer[place]) if footer else ""
        table.add_column(cell(title), foot, justify="right" if numeric else "left", overflow="fold")
    for row in body:
        table.add_row(*map(cell, row))
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # a log has no edge to wrap at
    console.print(table)


def print_parts(result: Result) -> None:
    """Classes by parts, from `Samples.summary` or, with the worst imbalance, from `splits.balance`."""
    parts, counts, worst = result["parts"], result["class_counts"], result.get("imbalance", [])
    labels = {name: label for label, name in enumerate(result["classes"])}
    shown, heading = list(labels), "class" if labels else ""
    if len(labels) > MOST_CLASSES and worst:
        shown, heading = [entry["class"] for entry in worst], "least even classes"
    rows = [[name, *(counts[part][labels[name]] for part in parts)] for name in shown[:MOST_CLASSES]]
    if len(rows) < len(labels):
        rows.append([f"({len(labels) - len(rows):,} more)", *[""] * len(parts)])
    sizes = ["samples", *parts.values()]
    print_table([heading, *parts], rows or [sizes], sizes if rows else ())
    if worst:
        click.echo(printable(_worst_imbalance(worst[0])))
    if spread := result.get("fold_spread"):
        kind = "quantile" if result["task"] == "regression" else "class"
        in_class = f", {spread['classes']:,} in the worst {kind}" if worst else ""
        click.echo(f"Most minus fewest in a fold: {spread['samples']:,} in size{in_class}.")


def _worst_imbalance(worst: Result) -> str:
    if worst["count"] == worst["expected"]:
        return "Worst imbalance: none."
    return (
        f'Worst imbalance: {worst["part"]} has {plural(worst["count"], "sample")} of "{worst["class"]}", '
        f"where its size calls for {worst['expected']:,}."
    )
