"""`geoquad flatten`."""

from typing import Any

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, quantity
from geoquad.errors import counted


@click.command()
@click.argument("source")
@_options.output
@_options.id
@_options.minimums
@_options.analysis
def flatten(source: str, **options: Any) -> None:
    """Cut SOURCE into pieces that don't overlap, each with the features that cover it."""
    answer("flatten", [source], options, _summary)


def _summary(table: Any) -> str:
    deepest = table["count"].max() if len(table) else 0
    area = quantity(table, table["area"].sum(), 2)
    return f"{counted(len(table), 'piece')}, {area} in all, up to {deepest:,} deep"
