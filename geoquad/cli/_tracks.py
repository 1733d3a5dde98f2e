"""What the verbs on timed positions share."""

from collections.abc import Callable
from typing import Any

import click

from geoquad.cli import _options
from geoquad.cli._answer import holds_one_type
from geoquad.errors import counted, warn

id = click.option(
    "--id", required=True, metavar="COLUMN", help="The column that names the objects."
)
timing = _options.together(
    click.option(
        "--time",
        required=True,
        multiple=True,
        callback=lambda context, parameter, given: given[0] if len(given) == 1 else list(given),
        metavar="COLUMN",
        help="The column of dates or seconds; or two, as DATE,TIME.",
    ),
    click.option(
        "--max-gap", metavar="TIME", help="Don't join samples further apart: 90s, 10min, 2h."
    ),
    click.option(
        "--time-format",
        metavar="FORMAT",
        help="Such as '%d/%m/%Y %H:%M:%S', if not plain; s, ms, us or ns since 1970; or excel.",
    ),
    click.option(
        "--duplicates",
        type=click.Choice(["raise", "first", "mean"]),
        default="raise",
        show_default=True,
        help="What to do where one object is in two places at one time.",
    ),
)
columns = _options.column_list("--columns", "Attributes of the samples to carry.  [default: none]")


def to_milliseconds(table: Any) -> Any:
    """GeoPackage and FlatGeobuf hold no finer dates, and would get the times as text."""
    for name in {"start", "end", "closest_time"} & set(table.columns):
        if table[name].dtype.kind == "M":  # by a difference, since local times can be ambiguous
            table[name] -= (table[name].dt.microsecond % 1000).to_numpy().astype("m8[us]")
    return table


def for_file(options: dict[str, Any]) -> Callable[[Any], Any]:
    """What fits a table of tracks or visits to its output."""
    if holds_one_type(options):
        return lambda table: _as_lines(to_milliseconds(table))
    return to_milliseconds


def _as_lines(table: Any) -> Any:
    """A shapefile cannot hold the point of an object that stood still beside the others' lines."""
    if "geometry" not in table:
        return table
    import shapely

    shapes = table.geometry.to_numpy().copy()
    points = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
    if points.all() or not points.any():
        return table
    shapes[points] = shapely.linestrings(
        shapely.get_coordinates(shapes[points])[:, None].repeat(2, 1)
    )
    warn(
        f"a shapefile holds one type of shape, so {counted(int(points.sum()), 'point')} became "
        "lines of no length. A .gpkg keeps them as they are."
    )
    return table.set_geometry(shapes, crs=table.crs)
