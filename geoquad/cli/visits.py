"""`geoquad visits`."""

import click

from geoquad.cli import _options, _tracks
from geoquad.cli._answer import answer
from geoquad.cli._digest import Digest
from geoquad.errors import counted

OBJECTS, ZONES = ("left_id",), ("right_id",)


@click.command()
@click.argument("points")
@click.argument("zones")
@_options.repeated(
    "--id COLUMN",
    "The column that names the objects; or OBJECTS,ZONES to name the zones too.",
    _options.all_names,
    required=True,
)
@_tracks.timing
@_options.repeated(
    "--columns A,B,...",
    "Attributes to carry. Give it twice for a list per source.  [default: the zones']",
    _options.lists_for_each_side,
)
@_options.output
@_options.choosing_each
@_options.analysis
def visits(points: str, zones: str, id: list[str], **options: object) -> None:
    """List each stay of a moving object in a zone.

    POINTS has a row for each sample. ZONES are polygons, or lines such as gates.
    """
    options["id"] = id[0] if len(id) == 1 else tuple(id)
    if options["columns"] is None:
        del options["columns"]
    digest = Digest(distinct=[OBJECTS, ZONES])
    answer("visits", [points, zones], options, _summary, digest, _tracks.for_file())


def _summary(digest: Digest) -> str:
    objects = counted(digest.notes["tracks"], "object")
    if not digest.rows:
        return f"no visits by {objects}"
    zones = counted(len(digest.distinct[ZONES]), "zone")
    visitors = len(digest.distinct[OBJECTS])
    return f"{counted(digest.rows, 'visit')} to {zones}, by {visitors:,} of {objects}"
