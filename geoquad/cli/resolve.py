"""`geoquad resolve`."""

from typing import Any

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, quantity


@click.command()
@click.argument("source")
@click.option(
    "--priority",
    default="first",
    show_default=True,
    metavar="RULE",
    help="Who keeps shared ground: first, larger, smaller, or a column (the highest wins).",
)
@_options.output
@_options.id
@_options.columns
@_options.analysis
def resolve(source: str, **options: Any) -> None:
    """Remove the overlaps in SOURCE, by a rule. Rows, attributes and covered ground stay."""
    answer("resolve", [source], options, _summary)


def _summary(table: Any) -> str:
    notes, area = table.attrs["geoquad"], quantity(table, table.removed_area.sum(), 2)
    return f"{notes['trimmed']:,} trimmed, {notes['emptied']:,} emptied, {area} removed"
