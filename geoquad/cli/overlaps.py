"""`geoquad overlaps`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, largest, tally
from geoquad.cli._digest import Digest
from geoquad.errors import counted


@click.command()
@click.argument("left")
@click.argument("right", required=False)
@_options.output
@_options.choosing_each
@_options.id_for_each
@_options.columns
@_options.minimums
@_options.tolerance
@_options.option("--touching", "Also report pairs that only touch.")
@click.option(
    "--keep",
    type=click.Choice(["all", "largest"]),
    default="all",
    help="largest keeps each left feature's largest overlap.",
)
@_options.analysis
def overlaps(left: str, right: str | None, **options: object) -> None:
    """List the features that overlap, within LEFT or between LEFT and RIGHT.

    Each row has the two features, how they relate, and the overlap's area (m²), length (m), shares
    and geometry. Without -o, a terminal shows the first rows and a pipe gets them all as CSV.
    """
    digest = Digest("relation", "overlap_area", "overlap_length")
    answer("overlaps", [left, right], options, _summary, digest)


def _summary(digest: Digest) -> str:
    if not digest.rows:
        return "no overlaps"
    relations = digest.counts["relation"]
    size = largest(digest, overlap_area=2, overlap_length=1)
    measure = f"{size} ({digest.notes['measure']})" if size else ""
    noun = "pair" if relations["touches"] else "overlap"
    return f"{counted(digest.rows, noun)} ({tally(relations)}){measure}"
