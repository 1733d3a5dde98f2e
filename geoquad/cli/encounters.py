"""`geoquad encounters`."""

import click

from geoquad.cli import _options, _tracks
from geoquad.cli._answer import answer, quantity
from geoquad.cli._digest import Digest
from geoquad.errors import counted


@click.command()
@click.argument("points")
@_tracks.id
@_tracks.timing
@_options.distance
@_tracks.columns
@_options.output
@_options.choosing
@_options.analysis
def encounters(points: str, **options: object) -> None:
    """List each time that two moving objects came within a distance.

    POINTS has a row for each sample, such as a CSV of id, time, longitude and latitude.
    """
    digest = Digest("min_distance")
    answer("encounters", [points], options, _summary, digest, _tracks.to_milliseconds)


def _summary(digest: Digest) -> str:
    among = f"among {counted(digest.notes['tracks'], 'track')}"
    if not digest.rows:
        return f"no encounters {among}"
    closest = quantity(digest, digest.least["min_distance"], 1)
    return f"{counted(digest.rows, 'encounter')} {among}, the closest at {closest}"
