"""Writing CSV that is safe to open in a spreadsheet."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geoquad._threads import spans
from geoquad.crs.identify import crs_name, is_wgs84
from geoquad.io.columns import as_text, is_number, simplified, to_values
from geoquad.io.dataset import BATCH, Column, Dataset, Job, unused
from geoquad.io.formats.csv.layout import geometry_columns
from geoquad.io.metadata import BECAME_JSON, note_lost_members
from geoquad.io.wkb import to_wkt, type_names

# A spreadsheet runs such text as a formula, unless an apostrophe comes first. Text that has
# apostrophes there already gets one more, so that the reader can always take one off.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
# A spreadsheet may split at any of these, whichever the file uses.
NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write(data: Dataset, job: Job, separator: str = ",") -> None:
    columns = {name: _printable(column) for name, column in data.columns.items()}
    note_lost_members(job, data.feature_members, data.members)
    job.note_columns((name for name in columns if columns[name].json), BECAME_JSON)
    if data.geometry is not None:
        columns |= _geometry_columns(data, job)
    with job.path.open("w", encoding="utf-8", newline="") as file:
        file.write(separator.join(map(_text, columns)) + "\n")
        for rows in spans(data.length, BATCH):
            cells = [_cells(column, rows) for column in columns.values()]
            file.writelines(
                (separator.join(row) or '""') + "\n" for row in zip(*cells, strict=True)
            )


def write_tabs(data: Dataset, job: Job) -> None:
    write(data, job, "\t")


def _printable(column: Column) -> Column:
    column = simplified(column)
    kind = column.values.type
    keeps = is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind)
    return column if keeps else as_text(column)


def _geometry_columns(data: Dataset, job: Job) -> dict[str, Column]:
    geometry: Any = data.geometry
    in_degrees = data.crs is not None and is_wgs84(data.crs)
    if data.crs is not None and not in_degrees:
        job.changes.append(f"CSV holds no CRS, so read it with --crs {crs_name(data.crs)}")
    missing = shapely.is_missing(geometry)
    filled = [np.asarray(each.values.is_valid()) for each in data.columns.values()]
    blank = missing & ~np.any(filled, axis=0) if filled else missing
    job.note_features(blank, "there is nothing to write but an empty row, which readers skip,")
    if (
        in_degrees
        and type_names(geometry) == ["Point"]
        and (shapely.get_coordinate_dimension(geometry[~missing]) == 2).all()
        and (np.abs(shapely.bounds(geometry[~missing])) <= [180, 90, 180, 90]).all()
        and not geometry_columns([*data.columns])
        and geometry_columns([*data.columns, "longitude", "latitude"])
        == (len(data.columns), len(data.columns) + 1)
    ):
        axes = {"longitude": shapely.get_x(geometry), "latitude": shapely.get_y(geometry)}
        return {name: Column(pa.array(each, mask=missing)) for name, each in axes.items()}
    return {unused("WKT", data.columns): Column(pa.array(to_wkt(geometry), pa.large_string()))}


def _cells(column: Column, rows: slice) -> list[str]:
    if column.json:
        # A bare number or boolean in a mixed column is no formula, and stays what it is.
        pairs = zip(to_values(column, rows), column.values[rows].to_pylist(), strict=True)
        return [
            _text(value)
            if type(value) is str
            else text
            if type(value) in (int, float)
            else _text(text)
            for value, text in pairs
        ]
    values, kind = to_values(column, rows), column.values.type
    if pa.types.is_boolean(kind):
        return ["" if each is None else "true" if each else "false" for each in values]
    if is_number(kind) or pa.types.is_decimal(kind):
        return ["" if each is None or each != each else str(each) for each in values]
    return [_text(each) for each in values]


def _text(text: str | None) -> str:
    if not text:
        return ""
    if FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
