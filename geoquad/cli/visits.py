"""`geoquad visits`."""

from typing import Any

import click

from geoquad.cli import _options, _tracks
from geoquad.cli._answer import answer
from geoquad.cli._digest import Digest
from geoquad.errors import counted

OBJECTS, ZONES = ("left_id",), ("right_id",)


@click.command()
@click.argument("points")
@click.argument("zones")
@click.option(
    "--id",
    required=True,
    multiple=True,
    metavar="COLUMN",
    help="The column that names the objects; or OBJECTS,ZONES to name the zones too.",
)
@_tracks.timing
@click.option(
    "--columns",
    metavar="A,B,...",
    multiple=True,
    help="Attributes to carry. Give it twice for a list per source.  [default: the zones']",
)
@_options.output
@_options.choosing_each
@_options.analysis
def visits(points: str, zones: str, **options: Any) -> None:
    """List each stay of a moving object in a zone.

    POINTS has a row for each sample. ZONES are polygons, or lines such as gates.
    """
    ids = [name for text in options["id"] for name in _options.split(text)]
    options["id"] = ids[0] if len(ids) == 1 else tuple(ids)
    if len(lists := [_options.split(text) for text in options.pop("columns")]) > 2:
        raise click.BadParameter(
            "give one for both sources, or one for each.", param_hint="--columns"
        )
    if lists:
        options["columns"] = lists[0] if len(lists) == 1 else tuple(lists)
    digest = Digest(distinct=[OBJECTS, ZONES])
    answer("visits", [points, zones], options, _summary, digest, _tracks.for_file(options))


def _summary(digest: Digest) -> str:
    objects = counted(digest.notes["tracks"], "object")
    if not digest.rows:
        return f"no visits by {objects}"
    zones = counted(len(digest.distinct[ZONES]), "zone")
    visitors = len(digest.distinct[OBJECTS])
    return f"{counted(digest.rows, 'visit')} to {zones}, by {visitors:,} of {objects}"
