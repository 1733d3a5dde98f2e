"""`geoquad check`."""

from typing import Any

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, tally
from geoquad.errors import counted


@click.command()
@click.argument("source")
@click.option(
    "--sliver-width",
    type=float,
    default=0.5,
    show_default=True,
    metavar="M",
    help="A thinner overlap is a sliver.",
)
@click.option("--gaps/--no-gaps", default=True, help="Look for enclosed gaps.  [default: gaps]")
@_options.output
@_options.id
@_options.minimums
@_options.analysis
def check(source: str, **options: Any) -> None:
    """Find duplicates, nested shapes, overlaps, slivers, gaps, invalid and empty shapes.

    Exits with 1 if there are any, so it can guard a data pipeline.
    """
    if len(answer("check", [source], options, _summary)):
        raise click.exceptions.Exit(1)


def _summary(table: Any) -> str:
    return f"{counted(len(table), 'fault')} ({tally(table.problem)})" if len(table) else "no faults"
