"""A plain table's geometry, from the columns that the user names."""

from collections.abc import Sequence
from dataclasses import replace

from geoquad.errors import ReadError
from geoquad.io.columns import as_text, is_binary, is_number, plain_typed
from geoquad.io.dataset import ArrowArray, Column, Dataset, Request, chained, no_column
from geoquad.io.wkb import set_points


def geometry_from_columns(data: Dataset, request: Request) -> None:
    """Columns that become the geometry are attributes no more."""
    if not request.geometry_columns or data.has_geometry:
        return
    from geoquad.io.formats.csv.coordinates import Axes
    from geoquad.io.formats.csv.geometry import parse_geometries

    # What is refused or noted depends on positions in the file, and these rows follow one another.
    request = replace(request, first=sum(data.positions(slice(1))))

    names = [str(name) for name in request.geometry_columns]
    if missing := [name for name in names if name not in data.columns]:
        raise no_column(missing[0], data.columns)
    columns = [plain_typed(data.columns.pop(name)).values for name in names]
    if len(names) == 2:
        columns = [each if is_number(each.type) else _as_text(each) for each in columns]
        axes = Axes(names, (0, 1), is_whole_table=False)
        set_points(data, axes.coordinates(data, columns, data.feature, request))
    elif is_binary(columns[0].type):
        data.wkb = chained(columns)
    else:
        data.geometry, data.crs = parse_geometries(_as_text(columns[0]), data.feature, request)


def keep_columns(data: Dataset, names: Sequence[str], with_id: bool = False) -> None:
    """Features' ids are no attribute, and stay `with_id`."""
    if with_id and data.id in data.columns and data.id not in names:
        names = [str(data.id), *names]
    if missing := [name for name in names if name not in data.columns and name != "geometry"]:
        raise no_column(missing[0], data.columns)
    data.columns = {name: data.columns[name] for name in names if name in data.columns}


def check_spatial(data: Dataset) -> None:
    if not data.has_geometry:
        raise ReadError(
            "it is a plain table, with no geometry. Check the file or --layer, or name the columns "
            "that place its rows with --xy X,Y or --geometry-column"
        )


def _as_text(values: ArrowArray) -> ArrowArray:
    return as_text(Column(values)).values.fill_null("")
