"""Tables for people."""

from collections.abc import Iterable, Sequence

from datatool.cli.shell import Result, printable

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
    """Classes by parts, from `Samples.summary`."""
    parts, counts = result["parts"], result["class_counts"]
    rows = [[name, *(counts[part][label] for part in parts)] for label, name in enumerate(result["classes"])]
    if len(rows) > MOST_CLASSES:
        rows[MOST_CLASSES:] = [[f"({len(rows) - MOST_CLASSES:,} more)", *[""] * len(parts)]]
    print_table(["class" if rows else "", *parts], rows, ["samples", *parts.values()])
