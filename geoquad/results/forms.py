"""A result as a frame, as an Arrow table, or as a batch for a writer."""

from collections.abc import Callable, Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
from geopandas.array import GeometryArray

from geoquad._threads import Pool
from geoquad.geometry.column import GeometryColumn
from geoquad.io import jsontext
from geoquad.io.dataset import Column, Dataset
from geoquad.io.frames import dataset_of, frame_attrs
from geoquad.io.metadata import NOTES_KEY, notes_for
from geoquad.layer.attribute import as_series, holds_objects
from geoquad.results.result import Result, Taken, Values, to_arrow, to_pandas


def to_frame(result: Result, pool: Pool) -> pd.DataFrame:
    """A GeoDataFrame, or a plain one if there is no geometry."""
    pool, layout, rows = pool.for_one_pass(len(result)), result.layout, pd.RangeIndex(len(result))

    def fetch(values: Values) -> object:
        if isinstance(values, GeometryColumn):
            return GeometryArray(values.take(slice(None)).shapely(pool=pool), crs=result.crs)
        array = to_pandas(values)
        return as_series(array, rows) if holds_objects(array) else array

    arrays = pool.map(fetch, [values for _, values in result.columns], "labelling")
    names = [name for name, _ in result.columns]
    active = [name for name, values in result.columns if isinstance(values, GeometryColumn)]
    frame_type = gpd.GeoDataFrame if active else pd.DataFrame
    frame = frame_type(dict(enumerate(arrays)), rows, copy=False)
    frame.columns = layout.labels(names)
    frame.index = result.labels
    for name in active:
        if layout.frame_type is frame_type and names.count(name) == 1:
            frame._geometry_column_name = name
        else:  # a subclass may have more to do, and GeoPandas refuses a repeated name
            frame = layout.frame_type(frame, geometry=name, copy=False)
    types = {name: _nested_type(values) for name, values in result.columns}
    frame.attrs = frame_attrs(layout.feature_id, layout.displaced, types)
    return frame


def _nested_type(values: Values) -> pa.DataType | None:
    if not isinstance(values, Taken):
        return None
    own = values.attribute.values
    return own.values.type if isinstance(own, Column) else values.attribute.was


def to_dataset(result: Result, pool: Pool, as_wkb: bool, say: Callable[[str], None]) -> Dataset:
    """`say` is told of columns that had to be renamed."""
    pool, layout = pool.for_one_pass(len(result)), result.layout
    attributes = [(k, x) for k, x in result.columns if not isinstance(x, GeometryColumn)]
    columns = pool.map(lambda x: (x[0], to_arrow(x[1])), attributes, "labelling")
    data = dataset_of(columns, result.labels, layout.feature_id, layout.displaced, say)
    data.own_winding = False
    if (geometry := result.geometry) is not None:
        data.crs = result.crs
        if as_wkb:
            data.wkb = pa.chunked_array([geometry.wkb(pool)])
        else:
            data.geometry = np.array(geometry.shapely(pool=pool))
    return data


def to_table(batches: Sequence[Dataset]) -> pa.Table:
    """With the geometry last, as GeoArrow WKB, and the notes that a file would have."""
    last = batches[-1]
    stored = last.stored_names
    fields = [pa.field(stored[name], column.values.type) for name, column in last.columns.items()]
    if last.wkb is not None:
        about = {} if last.crs is None else {"crs": last.crs.to_json_dict(), "crs_type": "projjson"}
        extension = {"name": "geoarrow.wkb", "metadata": jsontext.dumps(about)}
        metadata = {f"ARROW:extension:{key}": value for key, value in extension.items()}
        fields.append(pa.field("geometry", last.wkb.type, metadata=metadata))
    schema = pa.schema(fields, {NOTES_KEY: notes_for(last, last.columns, stored) or "{}"})

    def table(data: Dataset) -> pa.Table:
        arrays = [column.values for column in data.columns.values()]
        return pa.table(arrays if data.wkb is None else [*arrays, data.wkb], schema=schema)

    return pa.concat_tables(map(table, batches))
