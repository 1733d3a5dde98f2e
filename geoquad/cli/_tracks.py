"""What the verbs on timed positions share."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from geoquad.cli import _options
from geoquad.cli._flags import Flags
from geoquad.errors import counted, warn

if TYPE_CHECKING:
    from geoquad.io.dataset import Dataset

id = _options.option("--id COLUMN", "The column that names the objects.", required=True)
timing = _options.together(
    _options.repeated(
        "--time COLUMN",
        "The column of dates or seconds; or two, as DATE,TIME.",
        _options.one_or_list,
        required=True,
    ),
    _options.option("--max-gap TIME", "Don't join samples further apart: 90s, 10min, 2h."),
    _options.option(
        "--max-speed SPEED",
        "Drop a sample that is reached and left faster; any other faster leg is a gap. In m/s, "
        "or as 120km/h, 75mph, 30kn.",
        type=_options.distance_or_column,
    ),
    _options.option(
        "--time-format FORMAT",
        "Such as '%d/%m/%Y %H:%M:%S', if not plain; s, ms, us or ns since 1970; or excel.",
    ),
    _options.choice(
        "--duplicates",
        ["raise", "first", "mean"],
        "What to do where one object is in two places at one time.",
    ),
)
columns = _options.column_list("--columns", "Attributes of the samples to carry.  [default: none]")


def to_milliseconds(data: "Dataset") -> None:
    """GeoPackage and FlatGeobuf hold no finer dates, and would get the times as text."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for name in {"start", "end", "closest_time"} & set(data.columns):
        column = data.columns[name]
        if pa.types.is_timestamp(kind := column.values.type):
            in_utc = column.values.cast(pa.timestamp(kind.unit))  # local times can be ambiguous
            floored = pc.floor_temporal(in_utc, unit="millisecond")
            data.columns[name] = replace(column, values=floored.cast(kind))


def for_file() -> Callable[["Dataset"], None]:
    """What fits tracks or visits to their output."""
    return _for_shapefile if Flags.given().holds_one_type else to_milliseconds


def _for_shapefile(data: "Dataset") -> None:
    """It cannot hold the point of an object that stood still beside the others' lines."""
    import shapely

    to_milliseconds(data)
    if (shapes := data.geometry) is None:
        return
    points = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
    if points.all() or not points.any():
        return
    places = shapely.get_coordinates(shapes[points])
    shapes[points] = shapely.linestrings(places[:, None].repeat(2, 1))
    warn(
        f"a shapefile holds one type of shape, so {counted(int(points.sum()), 'point')} became "
        "lines of no length. A .gpkg keeps them as they are."
    )
