"""`geoquad tracks`."""

from typing import Any

import click

from geoquad.cli import _options, _tracks
from geoquad.cli._answer import answer, quantity
from geoquad.errors import counted


@click.command()
@click.argument("points")
@_tracks.id
@_tracks.timing
@_tracks.columns
@_options.output
@_options.analysis
def tracks(points: str, **options: Any) -> None:
    """Join timed positions into lines.

    POINTS has a row for each sample, such as a CSV of id, time, longitude and latitude.
    """
    answer("tracks", [points], options, _summary, _tracks.for_file(options))


def _summary(table: Any) -> str:
    objects, length = table.attrs["geoquad"]["tracks"], quantity(table, table.track_length.sum(), 1)
    return f"{counted(len(table), 'track')} of {counted(objects, 'object')}, {length} in all"
