"""A tile's rows as a part on disk, and all parts as one GeoParquet file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from geoquad.geometry.column import GeometryColumn
from geoquad.io import jsontext
from geoquad.io.dataset import STREAM_BYTES, unused
from geoquad.io.files.atomic import staged
from geoquad.io.formats.arrow import PANDAS_INDEX
from geoquad.io.metadata import NOTES_KEY
from geoquad.results.result import Result, to_arrow
from geoquad.tiled.plan import TiledPlan
from geoquad.tiled.progress import Progress
from geoquad.tiled.scratch import Piece, atomic_stream, load, writer

OWNER = "geoquad:owner"  # the column of shared rows that says which tile finishes them


def to_table(result: Result, plan: TiledPlan) -> pa.Table:
    arrays = {
        str(name): x.wkb().cast(pa.binary())
        if isinstance(x, GeometryColumn)
        else to_arrow(x).values
        for name, x in result.columns
    }
    if plan.tiling.keeps_rows:
        name = plan.sides[0].index_name
        labels = pa.array(result.labels.array)
        arrays[PANDAS_INDEX if name is None else unused(str(name), arrays)] = labels
    return pa.table(arrays)


def write_part(path: Path, tables: Iterable[pa.Table], schema: pa.Schema) -> list[Piece]:
    pieces: list[Piece] = []
    with atomic_stream(path) as stream, writer(stream, schema) as file:
        for table in filter(len, tables):
            file.write_table(table.cast(schema), len(table))
            pieces.append(Piece(str(path), len(pieces), table.nbytes, len(table)))
    return pieces


def publish(
    pieces: Sequence[Piece],
    schema: pa.Schema,
    output: Path,
    overwrite: bool,
    scratch: Path,
    progress: Progress,
) -> None:
    """Join the parts in the scratch folder, and rename the file into place."""
    plain = [x.name for x in schema if not pa.types.is_binary(x.type)]
    packed = [x.name for x in schema if x.name in plain and not pa.types.is_floating(x.type)]
    settings = {"use_dictionary": packed, "write_statistics": plain}
    with (
        staged(output, ".parquet", overwrite, within=scratch) as draft,
        draft.open("wb") as stream,
        pq.ParquetWriter(stream, schema, **settings) as file,
    ):
        held: list[Piece] = []
        for done, piece in enumerate(pieces, 1):
            held.append(piece)
            if sum(each.size for each in held) > STREAM_BYTES or done == len(pieces):
                file.write_table(load(held).cast(schema))
                held = []
            progress.show("writing", done, len(pieces))


def described(schema: pa.Schema, plan: TiledPlan, counts: dict[str, Any]) -> pa.Schema:
    """The schema, with what GeoPandas, pandas and `geoquad.read` need to know of the file."""
    left, metadata, geometry = plan.sides[0], {}, "geometry"
    if plan.tiling.keeps_rows:
        geometry = left.geometry_name
        index = pd.DataFrame(index=pd.Index([0], name=left.index_name))
        about = pa.Schema.from_pandas(index, preserve_index=True).pandas_metadata
        about["index_columns"], about["column_indexes"] = [schema.names[-1]], []
        about["columns"][0]["field_name"] = schema.names[-1]
        metadata["pandas"] = jsontext.dumps(about)
    if plan.options.settings["geometry"]:
        crs = None if plan.crs is None else plan.crs.to_json_dict()
        column: dict[str, Any] = {"encoding": "WKB", "geometry_types": [], "crs": crs}
        geo = {"version": "1.1.0", "primary_column": geometry, "columns": {geometry: column}}
        metadata["geo"] = jsontext.dumps(geo)
    columns = {name: {"json": True} for name in json_columns(schema, plan)}
    notes: dict[str, Any] = {"columns": columns, "attrs": counts}
    if plan.tiling.keeps_rows and plan.options.settings["by"] is None:  # each row comes once
        notes["id"] = left.feature_ids
    metadata[NOTES_KEY] = jsontext.dumps(notes)
    return schema.with_metadata(metadata)


def json_columns(schema: pa.Schema, plan: TiledPlan) -> list[str]:
    return [name for name in schema.names if name in plan.tiling.json_columns(plan)]


def sent_to(k: int, shared: list[Piece]) -> pa.Table:
    """The rows that tiles have left for tile `k` to finish."""
    tables = (load([piece]) for piece in shared)
    return pa.concat_tables([x.filter(x[OWNER].to_numpy() == k) for x in tables])
