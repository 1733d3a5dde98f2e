"""Datasets as DataFrames, and DataFrames as datasets."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress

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
from geoquad.io.dataset import Column, Dataset, JsonObject, unique_names, unused
from geoquad.io.wkb import to_wkt

# In `frame.attrs`: the column of feature ids, and the column that was called "geometry".
ID, DISPLACED = "geoquad.id", "geoquad.displaced"
# Also the Arrow types of nested columns, as text, since pandas saves `attrs` as JSON.
NESTED = "geoquad.nested"
PARQUET = "geoquad.parquet"  # GeoParquet's `edges` and `epoch`, and the CRS for which they hold


def dataset_frame(data: Dataset, name: str) -> geopandas.GeoDataFrame:
    columns, displaced = beside_geometry(data)
    warn_of_displaced(name, displaced)
    series = {key: series_of(column) for key, column in columns.items()}
    attrs: JsonObject = {"geoquad": data.attrs} if data.attrs else {}
    attrs |= frame_attrs(data.id, displaced, {k: x.values.type for k, x in columns.items()})
    if data.parquet and data.crs:
        attrs[PARQUET] = data.parquet | {"crs": data.crs.to_wkt()}
    if not data.has_geometry:
        warn(f"{name}: it is a plain table, so every geometry is missing.")
    series["geometry"] = geopandas.array.GeometryArray(data.shapes, crs=data.crs)
    frame = geopandas.GeoDataFrame(series, index=pd.RangeIndex(data.length), geometry="geometry")
    frame.attrs = attrs
    return frame


def beside_geometry(data: Dataset) -> tuple[dict[str, Column], str | None]:
    """The columns, and the new name of one that is called "geometry"."""
    displaced = unused("geometry", data.columns) if "geometry" in data.columns else None
    return {str(displaced) if k == "geometry" else k: x for k, x in data.columns.items()}, displaced


def warn_of_displaced(name: str, displaced: str | None) -> None:
    if displaced:
        warn(f"{name}: its attribute 'geometry' is in the column {displaced!r}.")


def frame_attrs(
    id: Hashable, displaced: str | None, types: Mapping[Hashable, pa.DataType | None]
) -> JsonObject:
    """What `write` needs to know of a frame whose columns have these Arrow `types`."""
    attrs = {key: name for key, name in ((ID, id), (DISPLACED, displaced)) if name in types}
    if nested := {_name(k): kind for k, kind in types.items() if kind and _has_fields(kind)}:
        attrs[NESTED] = b64encode(pa.schema(nested).serialize()).decode()
    return attrs


def _has_fields(kind: pa.DataType) -> bool:
    """Whether Python's values alone would not tell this type."""
    if pa.types.is_list(kind):
        return not is_json_scalar(kind.value_type)
    return bool(pa.types.is_nested(kind))


def parquet_of(frame: pd.DataFrame, crs: CRS | None) -> JsonObject:
    """`Dataset.parquet` for a frame that `read` gave, unless it has been reprojected since."""
    noted = dict(frame.attrs.get(PARQUET, {}))
    return noted if noted and same_crs(parse_crs(noted.pop("crs")), crs) else {}


def series_of(column: Column, has_nulls: bool = False) -> pd.Series:
    """With `has_nulls`, in a dtype that can hold them, even if these values have none."""
    kind, has_nulls = column.values.type, has_nulls or bool(column.values.null_count)
    if column.json or pa.types.is_nested(kind):
        return pd.Series(to_values(column), dtype=object)
    if has_nulls and pa.types.is_boolean(kind):
        return column.values.to_pandas(types_mapper={kind: pd.BooleanDtype()}.get)
    if has_nulls and pa.types.is_integer(kind):
        nullable = f"{'U' if pa.types.is_unsigned_integer(kind) else ''}Int{kind.bit_width}"
        return column.values.to_pandas(types_mapper={kind: pd.api.types.pandas_dtype(nullable)}.get)
    return column.values.to_pandas()


def from_frame(frame: pd.DataFrame) -> Dataset:
    if isinstance(frame, geopandas.GeoSeries):
        frame = geopandas.GeoDataFrame(geometry=frame.rename("geometry"))
    if not isinstance(frame, pd.DataFrame):
        raise OptionError(f"expected a GeoDataFrame or a DataFrame, not {type(frame).__name__}")
    place, types = _geometry_place(frame), nested_types(frame)
    columns = [
        (label, column_of(frame.iloc[:, k], types.get(_name(label))))
        for k, label in enumerate(frame.columns)
        if k != place
    ]
    data = dataset_of(columns, frame.index, frame.attrs.get(ID), frame.attrs.get(DISPLACED), warn)
    if place is not None:
        geometry = frame.iloc[:, place].array
        data.geometry, data.crs = np.asarray(geometry, dtype=object), geometry.crs
    data.parquet = parquet_of(frame, data.crs)
    if isinstance(frame.attrs.get("geoquad"), dict):
        data.attrs = frame.attrs["geoquad"]
    return data


def dataset_of(
    columns: Sequence[tuple[Hashable, Column]],
    index: pd.Index,
    id: Hashable,
    displaced: str | None,
    say: Callable[[str], None],
) -> Dataset:
    """Attributes under a frame's labels, and its index, as a dataset with no geometry yet."""
    found = [(_name(label), column) for label, column in columns]
    if "geometry" not in dict(found):
        found = [("geometry" if name == displaced else name, each) for name, each in found]
    found = _index_columns(index, dict(found)) + found
    names = unique_names([name for name, _ in found])
    if renamed := [new for new, (old, _) in zip(names, found, strict=True) if new != old]:
        say(f"Repeated column names were numbered: {first_few(renamed)}.")
    named = {name: column for name, (_, column) in zip(names, found, strict=True)}
    return Dataset(len(index), named, None, id=id if isinstance(id, str) and id in names else None)


def nested_types(frame: pd.DataFrame) -> dict[str, pa.DataType]:
    stored = frame.attrs.get(NESTED)
    schema = pa.ipc.read_schema(pa.py_buffer(b64decode(stored))) if stored else ()
    return {field.name: field.type for field in schema}


def _name(label: Hashable) -> str:
    if isinstance(label, tuple):
        return "_".join(str(part) for part in label if part != "")
    return str(label)


def _geometry_place(frame: pd.DataFrame) -> int | None:
    """The active geometry column, or else the first."""
    places = [place for place, kind in enumerate(frame.dtypes) if kind.name == "geometry"]
    active = frame.active_geometry_name if isinstance(frame, geopandas.GeoDataFrame) else None
    return min(places, key=lambda place: frame.columns[place] != active, default=None)


def _index_columns(index: pd.Index, columns: dict[str, Column]) -> list[tuple[str, Column]]:
    if index.names == [None] and (pd.api.types.is_integer_dtype(index) or not len(index)):
        return []
    found: list[tuple[str, Column]] = []
    for level, label in enumerate(index.names):
        column = column_of(pd.Series(index.get_level_values(level)))
        name = _name(label) if label is not None else "index"
        # `set_index(drop=False)` leaves the same values in a column.
        if not (name in columns and column.values.equals(columns[name].values)):
            found.append((unused(name, [*columns, *dict(found)]), column))
    return found


def column_of(series: pd.Series, was: pa.DataType | None = None) -> Column:
    kind = series.dtype
    if kind.name == "geometry":
        warn(f"The second geometry column {series.name!r} is written as WKT text.")
        return Column(to_wkt(np.asarray(series.array)))
    inner = kind.categories.dtype if isinstance(kind, pd.CategoricalDtype) else kind
    if inner != np.dtype(object) and not isinstance(inner, pd.PeriodDtype | pd.IntervalDtype):
        try:
            return Column(pa.array(series, from_pandas=True))
        except (pa.ArrowException, TypeError):  # such as complex numbers or a sparse array
            pass
    if inner is not kind and not (labels := column_of(pd.Series(kind.categories))).json:
        codes = pa.array(series.cat.codes.to_numpy(np.int32), mask=series.isna().to_numpy())
        if not pa.types.is_nested((own := labels.values).type):  # they keep their order
            return Column(pa.DictionaryArray.from_arrays(codes, own, ordered=bool(kind.ordered)))
    cells = zip(series.tolist(), series.isna().tolist(), strict=True)
    values = [None if missing else _unboxed(each) for each, missing in cells]
    if was is not None:
        with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            column = Column(pa.array(values, was))
            # Arrow would drop a field that has been added since, without a word.
            if jsontext.dumps(to_values(column)) == jsontext.dumps(values):
                return column
    return from_values(values)


def _unboxed(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind not in "mM":
        return value.tolist()
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, shapely.Geometry):
        return to_wkt(np.array([value]))[0].as_py()
    if isinstance(value, pd.Period | pd.Interval | complex):
        return str(value)
    return value
