"""`geoquad check`."""

from typing import TYPE_CHECKING

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, tally
from geoquad.cli._digest import Digest
from geoquad.cli._flags import Flags
from geoquad.errors import counted, warn

if TYPE_CHECKING:
    from geoquad.io.dataset import Dataset

MARK = 0.1  # metres


@click.command()
@click.argument("source")
@_options.length("--sliver-width", "A thinner overlap is a sliver.", "0.5")
@_options.option("--gaps/--no-gaps", "Look for enclosed gaps.  [default: gaps]", default=True)
@_options.output
@_options.choosing
@_options.id
@_options.column_list(
    "--columns", "Attributes to carry, in the table and in a report.  [default: none]"
)
@_options.minimums
@_options.analysis
def check(source: str, **options: object) -> None:
    """Find duplicates, nested shapes, overlaps, slivers, gaps, invalid and empty shapes.

    Exits with 1 if there are any, so it can guard a data pipeline.
    """
    finish = _as_polygons if Flags.given().holds_one_type else None
    if answer("check", [source], options, _summary, Digest("problem"), finish).rows:
        raise click.exceptions.Exit(1)


def _as_polygons(data: "Dataset") -> None:
    """A shapefile cannot hold the points that mark invalid shapes beside the other faults."""
    import shapely

    from geoquad.crs.identify import ground_unit

    if (places := data.geometry) is None:
        return
    dimensions = shapely.get_dimensions(places)
    if len(set(dimensions.tolist()) - {-1}) < 2:
        return
    marks = (dimensions == 0) | (dimensions == 1)
    places[marks] = shapely.buffer(places[marks], MARK / ground_unit(data.crs), quad_segs=2)
    warn(
        f"a shapefile holds one type of shape, so {counted(int(marks.sum()), 'place')} that had "
        f"no area became polygons, grown by {MARK:g} m. A .gpkg keeps them as they are."
    )


def _summary(digest: Digest) -> str:
    problems = tally(digest.counts["problem"])
    return f"{counted(digest.rows, 'fault')} ({problems})" if digest.rows else "no faults"
