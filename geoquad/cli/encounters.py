"""`geoquad encounters`."""

from typing import Any

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, quantity
from geoquad.errors import counted


@click.command()
@click.argument("points")
@click.option("--id", required=True, metavar="COLUMN", help="The column that names the objects.")
@click.option(
    "--time",
    required=True,
    multiple=True,
    callback=lambda context, parameter, given: given[0] if len(given) == 1 else list(given),
    metavar="COLUMN",
    help="The column of dates or seconds; or two, as DATE,TIME.",
)
@_options.distance
@click.option("--max-gap", metavar="TIME", help="Don't join samples further apart: 90s, 10min, 2h.")
@click.option(
    "--time-format",
    metavar="FORMAT",
    help="Such as '%d/%m/%Y %H:%M:%S', if not plain; s, ms, us or ns since 1970; or excel.",
)
@click.option(
    "--duplicates",
    type=click.Choice(["raise", "first", "mean"]),
    default="raise",
    show_default=True,
    help="What to do where one object is in two places at one time.",
)
@_options.output
@_options.analysis
def encounters(points: str, **options: Any) -> None:
    """List each time that two moving objects came within a distance.

    POINTS has a row for each sample, such as a CSV of id, time, longitude and latitude.
    """
    answer("encounters", [points], options, _summary, _to_milliseconds)


def _to_milliseconds(table: Any) -> Any:
    """GeoPackage and FlatGeobuf hold no finer dates, and would get the times as text."""
    for name in "start", "end", "closest_time":
        if table[name].dtype.kind == "M":  # by a difference, since local times can be ambiguous
            table[name] -= (table[name].dt.microsecond % 1000).to_numpy().astype("m8[us]")
    return table


def _summary(table: Any) -> str:
    among = f"among {counted(table.attrs['geoquad']['tracks'], 'track')}"
    if not len(table):
        return f"no encounters {among}"
    closest = quantity(table, table.min_distance.min(), 1)
    return f"{counted(len(table), 'encounter')} {among}, the closest at {closest}"
