"""`geoquad overlaps`."""

from typing import Any

import click

from geoquad.cli import _options, _tiled
from geoquad.cli._answer import answer, largest, tally
from geoquad.errors import counted


@click.command()
@click.argument("left")
@click.argument("right", required=False)
@_options.output
@_options.id
@_options.columns
@_options.minimums
@click.option("--touching", is_flag=True, help="Also report pairs that only touch.")
@click.option(
    "--keep",
    type=click.Choice(["all", "largest"]),
    default="all",
    help="largest keeps each left feature's largest overlap.",
)
@_options.analysis
@_tiled.flags
def overlaps(left: str, right: str | None, **options: Any) -> None:
    """List the features that overlap, within LEFT or between LEFT and RIGHT.

    Each row has the two features, how they relate, and the overlap's area (m²), length (m), shares
    and geometry. Without -o, a terminal shows the first rows and a pipe gets them all as CSV.
    """
    if not _tiled.answered("overlaps", [left, right], options):
        from geoquad.analysis.overlaps import encoded_overlaps

        answer("overlaps", [left, right], options, _summary, encoded=encoded_overlaps)


def _summary(table: Any) -> str:
    if not len(table):
        return "no overlaps"
    noun = "pair" if (table.relation == "touches").any() else "overlap"
    size = largest(table, overlap_area=2, overlap_length=1)
    measure = f"{size} ({table.attrs['geoquad']['measure']})" if size else ""
    return f"{counted(len(table), noun)} ({tally(table.relation)}){measure}"
