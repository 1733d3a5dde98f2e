"""`geoquad compare`."""

from typing import Any

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, tally
from geoquad.errors import counted


@click.command()
@click.argument("old")
@click.argument("new")
@click.option(
    "--tolerance",
    type=_options.distance_or_column,
    default="0.1",
    show_default=True,
    metavar="M",
    help="A narrower overlap or difference doesn't count.",
)
@_options.output
@_options.id
@_options.columns
@_options.analysis
def compare(old: str, new: str, **options: Any) -> None:
    """List what was split, merged, reshaped, added or removed between OLD and NEW."""
    answer("compare", [old, new], options, _summary)


def _summary(table: Any) -> str:
    groups = table.drop_duplicates("group").change
    return f"{counted(len(groups), 'group')} ({tally(groups)})" if len(table) else "no features"
