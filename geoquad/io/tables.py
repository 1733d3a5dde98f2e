"""A plain table's geometry, from the columns that the user names."""

import numpy as np
import pyarrow as pa

from geoquad.errors import OptionError, ReadError, first_few
from geoquad.io import jsontext
from geoquad.io.columns import is_binary, simplified
from geoquad.io.dataset import Dataset, Request, feature_at


def place_rows(data: Dataset, request: Request) -> None:
    """Columns that become the geometry are attributes no more."""
    if not request.placed_by or data.geometry is not None or data.wkb is not None:
        return
    from geoquad.io.formats.csv.geometry import take_geometry

    names, columns = [str(name) for name in request.placed_by], list[object]()
    for name in names:
        if name not in data.columns:
            raise OptionError(
                f"it has no column {name!r}. Its columns are: {first_few(data.columns, 30)}"
            )
        values = simplified(data.columns.pop(name)).values
        if len(names) == 1 and is_binary(values.type):
            data.wkb = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
            return
        if len(names) == 2 and (
            pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        ):
            columns.append(np.asarray(values.cast(pa.float64(), safe=False), float))
        else:
            columns.append([_text(cell) for cell in values.to_pylist()])
    take_geometry(data, names, columns, lambda row: feature_at(request.first + row), request)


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


def _text(cell: object) -> str:
    if isinstance(cell, dict):
        return jsontext.dumps(cell).decode()
    return "" if cell is None else str(cell)
