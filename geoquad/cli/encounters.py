"""`geoquad encounters`."""

from typing import Any

import click

from geoquad.cli import _options, _tracks
from geoquad.cli._answer import answer, quantity
from geoquad.errors import counted


@click.command()
@click.argument("points")
@_tracks.id
@_tracks.timing
@_options.distance
@_tracks.columns
@_options.output
@_options.analysis
def encounters(points: str, **options: Any) -> None:
    """List each time that two moving objects came within a distance.

    POINTS has a row for each sample, such as a CSV of id, time, longitude and latitude.
    """
    answer("encounters", [points], options, _summary, _tracks.to_milliseconds)


def _summary(table: Any) -> str:
    among = f"among {counted(table.attrs['geoquad']['tracks'], 'track')}"
    if not len(table):
        return f"no encounters {among}"
    closest = quantity(table, table.min_distance.min(), 1)
    return f"{counted(len(table), 'encounter')} {among}, the closest at {closest}"
