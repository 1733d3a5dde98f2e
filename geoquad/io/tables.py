"""A plain table's geometry, from the columns that the user names."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from geoquad.errors import OptionError, ReadError, first_few
from geoquad.io.columns import as_text, is_binary, is_number, simplified
from geoquad.io.dataset import Column, Dataset, Request
from geoquad.io.wkb import set_points


def place_rows(data: Dataset, request: Request) -> None:
    """Columns that become the geometry are attributes no more."""
    if not request.geometry_columns or data.geometry is not None or data.wkb is not None:
        return
    from geoquad.io.formats.csv.coordinates import Axes
    from geoquad.io.formats.csv.geometry import shapes

    def place(row: int) -> str:
        return data.feature(row)

    # What is refused or noted depends on positions in the file, and these rows follow one another.
    request = replace(request, first=sum(data.positions(slice(1))))

    names = [str(name) for name in request.geometry_columns]
    if missing := [name for name in names if name not in data.columns]:
        there = first_few(data.columns, 30)
        raise OptionError(f"it has no column {missing[0]!r}. Its columns are: {there}")
    columns = [simplified(data.columns.pop(name)).values for name in names]
    if len(names) == 2:
        columns = [each if is_number(each.type) else _as_text(each) for each in columns]
        axes = Axes(names, (0, 1), is_whole_table=False)
        set_points(data, axes.coordinates(data, columns, place, request))
    elif is_binary(columns[0].type):
        data.wkb = pa.chunked_array(columns) if isinstance(columns[0], pa.Array) else columns[0]
    else:
        data.geometry, data.crs = shapes(_as_text(columns[0]), place, request)


def keep_columns(data: Dataset, names: Sequence[str], with_id: bool = False) -> None:
    """Features' ids are no attribute, and stay `with_id`."""
    if with_id and data.id in data.columns and data.id not in names:
        names = [str(data.id), *names]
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
