"""Datasets as DataFrames, and DataFrames as datasets."""

from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import replace
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from pyproj import CRS

from geoquad.crs.identify import parse_crs, same_crs
from geoquad.errors import OptionError, first_few, warn
from geoquad.io import jsontext
from geoquad.io.columns import from_values, is_json_scalar, to_values
from geoquad.io.dataset import Column, Dataset, distinct, unused
from geoquad.io.wkb import nulls, to_wkt

# In `frame.attrs`: the column of feature ids, and the column that was called "geometry".
ID, DISPLACED = "geoquad.id", "geoquad.displaced"
# Also the Arrow types of nested columns, as text, since pandas saves `attrs` as JSON.
NESTED = "geoquad.nested"
PARQUET = "geoquad.parquet"  # GeoParquet's `edges` and `epoch`, and the CRS for which they hold


def to_frame(data: Dataset, name: str) -> Any:
    series = {key: _series(column) for key, column in data.columns.items()}
    attrs: dict[str, Any] = {"geoquad": data.attrs} if data.attrs else {}
    if "geometry" in series:
        attrs[DISPLACED] = moved = unused("geometry", series)
        series = {moved if key == "geometry" else key: each for key, each in series.items()}
        warn(f"{name}: its attribute 'geometry' is in the column {moved!r}.")
    if data.id in series:
        attrs[ID] = data.id
    if nested := {k: x.values.type for k, x in data.columns.items() if _has_fields(x.values.type)}:
        attrs[NESTED] = b64encode(pa.schema(nested).serialize()).decode()
    if data.parquet and data.crs:
        attrs[PARQUET] = data.parquet | {"crs": data.crs.to_wkt()}
    if data.geometry is None and data.wkb is None:
        warn(f"{name}: it is a plain table, so every geometry is missing.")
    geometry = nulls(data.length) if data.geometry is None else data.geometry
    series["geometry"] = geopandas.array.GeometryArray(geometry, crs=data.crs)
    frame = geopandas.GeoDataFrame(series, index=pd.RangeIndex(data.length), geometry="geometry")
    frame.attrs = attrs
    return frame


def _has_fields(kind: pa.DataType) -> bool:
    """Whether Python's values alone would not tell this type."""
    if pa.types.is_list(kind):
        return not is_json_scalar(kind.value_type)
    return bool(pa.types.is_nested(kind))


def parquet_of(frame: pd.DataFrame, crs: CRS | None) -> dict[str, Any]:
    """`Dataset.parquet` for a frame that `read` gave, unless it has been reprojected since."""
    noted = dict(frame.attrs.get(PARQUET, {}))
    return noted if noted and same_crs(parse_crs(noted.pop("crs")), crs) else {}


def inherited_attrs(
    source: pd.DataFrame, result: pd.DataFrame, suffix: str | None
) -> dict[str, Any]:
    """For a result that has a source's rows. Ids that it repeats are ids no more.

    `suffix` is what a join adds to a name that both sides have.
    """
    attrs = {key: source.attrs[key] for key in (DISPLACED, NESTED) if key in source.attrs}
    if (own := source.attrs.get(ID)) in source.columns:
        name = own if own in result.columns else f"{own}_{suffix}"
        if name in result.columns and (_repeats(source[own]) or not _repeats(result[name])):
            attrs[ID] = name
    return attrs


def _repeats(ids: pd.Series) -> bool:
    return bool((ids.map(repr) if ids.dtype == object else ids)[ids.notna()].duplicated().any())


def _series(column: Column) -> Any:
    kind = column.values.type
    if column.json or pa.types.is_nested(kind):
        return pd.Series(to_values(column), dtype=object)
    if column.values.null_count and pa.types.is_boolean(kind):
        return column.values.to_pandas(types_mapper={kind: pd.BooleanDtype()}.get)
    if column.values.null_count and pa.types.is_integer(kind):
        nullable = f"{'U' if pa.types.is_unsigned_integer(kind) else ''}Int{kind.bit_width}"
        return column.values.to_pandas(types_mapper={kind: pd.api.types.pandas_dtype(nullable)}.get)
    return column.values.to_pandas()


def from_frame(frame: Any) -> Dataset:
    if isinstance(frame, geopandas.GeoSeries):
        frame = geopandas.GeoDataFrame(geometry=frame.rename("geometry"))
    if not isinstance(frame, pd.DataFrame):
        raise OptionError(f"expected a GeoDataFrame or a DataFrame, not {type(frame).__name__}")
    found = [(_name(label), frame.iloc[:, place]) for place, label in enumerate(frame.columns)]
    data = Dataset(len(frame), {}, None)
    if (place := _geometry_place(frame)) is not None:
        geometry = found.pop(place)[1].array
        data.geometry, data.crs = np.asarray(geometry, dtype=object), geometry.crs
    if "geometry" not in dict(found):
        displaced = frame.attrs.get(DISPLACED)
        found = [("geometry" if name == displaced else name, each) for name, each in found]
    found = _index_columns(frame.index, dict(found)) + found
    names = distinct([name for name, _ in found])
    if renamed := [new for new, (old, _) in zip(names, found, strict=True) if new != old]:
        warn(f"Repeated column names were numbered: {first_few(renamed)}.")
    types = _nested_types(frame)
    for name, (_, series) in zip(names, found, strict=True):
        data.columns[name] = _column(series, types.get(name))
    data.parquet = parquet_of(frame, data.crs)
    if frame.attrs.get(ID) in names:
        data.id = frame.attrs[ID]
    if isinstance(frame.attrs.get("geoquad"), dict):
        data.attrs = frame.attrs["geoquad"]
    return data


def _nested_types(frame: pd.DataFrame) -> dict[str, pa.DataType]:
    if NESTED not in frame.attrs:
        return {}
    return {
        x.name: x.type for x in pa.ipc.read_schema(pa.py_buffer(b64decode(frame.attrs[NESTED])))
    }


def _name(label: Any) -> str:
    if isinstance(label, tuple):
        return "_".join(str(part) for part in label if part != "")
    return str(label)


def _geometry_place(frame: Any) -> int | None:
    """The active geometry column, or else the first."""
    places = [place for place, kind in enumerate(frame.dtypes) if kind.name == "geometry"]
    active = frame.active_geometry_name if isinstance(frame, geopandas.GeoDataFrame) else None
    return min(places, key=lambda place: frame.columns[place] != active, default=None)


def _index_columns(index: Any, columns: dict[str, Any]) -> list[tuple[str, Any]]:
    if index.names == [None] and (pd.api.types.is_integer_dtype(index) or not len(index)):
        return []
    found: list[tuple[str, Any]] = []
    for level, label in enumerate(index.names):
        values = pd.Series(index.get_level_values(level))
        name = _name(label) if label is not None else "index"
        # `set_index(drop=False)` leaves the same values in a column.
        if not (name in columns and values.equals(columns[name].reset_index(drop=True))):
            found.append((unused(name, [*columns, *dict(found)]), values))
    return found


def _column(series: Any, was: pa.DataType | None) -> Column:
    kind = series.dtype
    if kind.name == "geometry":
        warn(f"The second geometry column {series.name!r} is written as WKT text.")
        return from_values(to_wkt(np.asarray(series.array)).tolist())
    inner = kind.categories.dtype if isinstance(kind, pd.CategoricalDtype) else kind
    if inner != np.dtype(object) and not isinstance(inner, pd.PeriodDtype | pd.IntervalDtype):
        try:
            return Column(pa.array(series, from_pandas=True))
        except (pa.ArrowException, TypeError):  # such as complex numbers or a sparse array
            pass
    values = [
        None if missing else _unboxed(each)
        for each, missing in zip(series.tolist(), series.isna().tolist(), strict=True)
    ]
    if was is not None:
        with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            column = Column(pa.array(values, was))
            # Arrow would drop a field that has been added since, without a word.
            if jsontext.dumps(to_values(column)) == jsontext.dumps(values):
                return column
    column = from_values(values)
    if inner is not kind and not column.json and not pa.types.is_nested(column.values.type):
        return replace(column, values=column.values.dictionary_encode(), whole=False)
    return column


def _unboxed(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind not in "mM":
        return value.tolist()
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, shapely.Geometry):
        return to_wkt(np.array([value]))[0]
    if isinstance(value, pd.Period | pd.Interval | complex):
        return str(value)
    return value
