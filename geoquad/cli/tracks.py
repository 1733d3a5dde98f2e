"""`geoquad tracks`."""

import click

from geoquad.cli import _options, _tracks
from geoquad.cli._answer import answer, quantity
from geoquad.cli._digest import Digest
from geoquad.errors import counted


@click.command()
@click.argument("points")
@_tracks.id
@_tracks.timing
@_tracks.columns
@_options.output
@_options.choosing
@_options.analysis
def tracks(points: str, **options: object) -> None:
    """Join timed positions into lines.

    POINTS has a row for each sample, such as a CSV of id, time, longitude and latitude.
    """
    answer("tracks", [points], options, _summary, Digest("track_length"), _tracks.for_file())


def _summary(digest: Digest) -> str:
    objects, length = digest.notes["tracks"], quantity(digest, digest.total["track_length"], 1)
    return f"{counted(digest.rows, 'track')} of {counted(objects, 'object')}, {length} in all"
