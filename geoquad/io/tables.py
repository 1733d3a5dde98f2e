"""A plain table's geometry, from the columns that the user names."""

import pyarrow as pa

from geoquad.errors import OptionError, ReadError, first_few
from geoquad.io.columns import as_text, is_binary, is_number, simplified
from geoquad.io.dataset import Column, Dataset, Request, feature_at


def place_rows(data: Dataset, request: Request) -> None:
    """Columns that become the geometry are attributes no more."""
    if not request.placed_by or data.geometry is not None or data.wkb is not None:
        return
    from geoquad.io.formats.csv.coordinates import Axes, points
    from geoquad.io.formats.csv.geometry import shapes

    def place(row: int) -> str:
        return feature_at(request.first + row)

    names = [str(name) for name in request.placed_by]
    if missing := [name for name in names if name not in data.columns]:
        there = first_few(data.columns, 30)
        raise OptionError(f"it has no column {missing[0]!r}. Its columns are: {there}")
    columns = [simplified(data.columns.pop(name)).values for name in names]
    if len(names) == 2:
        columns = [each if is_number(each.type) else _as_text(each) for each in columns]
        axes = Axes(names, (0, 1), is_whole_table=False)
        data.geometry = points(axes.coordinates(data, columns, place, request))
    elif is_binary(columns[0].type):
        data.wkb = pa.chunked_array(columns) if isinstance(columns[0], pa.Array) else columns[0]
    else:
        data.geometry, data.crs = shapes(_as_text(columns[0]), place, request)


def keep_columns(data: Dataset, names: list[str]) -> None:
    if missing := [name for name in names if name not in data.columns and name != "geometry"]:
        there = first_few(data.columns, 30) or "none"
        raise OptionError(f"it has no column {missing[0]!r}. Its columns are: {there}")
    data.columns = {name: data.columns[name] for name in names if name in data.columns}


def check_spatial(data: Dataset) -> None:
    if data.wkb is None and data.geometry is None:
        raise ReadError(
            "it is a plain table, with no geometry. Check the file or --layer, or name the columns "
            "that place its rows with --xy X,Y or --geometry-column"
        )


def _as_text(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return as_text(Column(values)).values.fill_null("")
