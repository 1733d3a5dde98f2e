"""A tile's rows as a part on disk, and all parts as one GeoParquet file."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from geoquad.io import jsontext
from geoquad.io.dataset import STREAM_BYTES, unused
from geoquad.io.files.atomic import check_place
from geoquad.io.formats.parquet import PANDAS_INDEX
from geoquad.io.metadata import NOTES_KEY
from geoquad.io.wkb import to_wkb
from geoquad.tiled.plan import Plan
from geoquad.tiled.progress import Progress
from geoquad.tiled.scratch import Piece, atomic_stream, load, writer


def to_table(frame: Any, plan: Plan) -> Any:
    arrays = {
        name: to_wkb(np.asarray(column.array))
        if column.dtype.name == "geometry"
        else pa.array(column.array, from_pandas=True)
        for name, column in frame.items()
    }
    if plan.question == "coverage":
        name = plan.sides[0].index_name
        arrays[PANDAS_INDEX if name is None else unused(str(name), arrays)] = pa.array(
            frame.index.array
        )
    return pa.table(arrays)


def write_part(path: Path, tables: Iterable[Any], schema: Any) -> list[Piece]:
    pieces: list[Piece] = []
    with atomic_stream(path) as stream, writer(stream, schema) as file:
        for table in filter(len, tables):
            file.write_table(table.cast(schema), len(table))
            pieces.append(Piece(str(path), len(pieces), table.nbytes, len(table)))
    return pieces


def publish(
    pieces: Sequence[Piece],
    schema: Any,
    output: Path,
    overwrite: bool,
    scratch: Path,
    progress: Progress,
) -> None:
    """Join the parts in the scratch folder, and rename the file into place."""
    draft = scratch / "output"
    plain = [x.name for x in schema if not pa.types.is_binary(x.type)]
    packed = [x.name for x in schema if x.name in plain and not pa.types.is_floating(x.type)]
    with atomic_stream(draft) as stream:
        with pq.ParquetWriter(
            stream, schema, use_dictionary=packed, write_statistics=plain
        ) as file:
            held: list[Piece] = []
            for done, piece in enumerate(pieces, 1):
                held.append(piece)
                if sum(each.size for each in held) > STREAM_BYTES or done == len(pieces):
                    file.write_table(load(held).cast(schema))
                    held = []
                progress.show("writing", done, len(pieces))
        stream.flush()
        os.fsync(stream.fileno())  # a full disk may show only now
    check_place(output, overwrite=overwrite)
    if output.exists():
        shutil.copymode(output, draft)
    os.replace(draft, output)


def described(schema: Any, plan: Plan, counts: dict[str, Any]) -> Any:
    """The schema, with what GeoPandas, pandas and `geoquad.read` need to know of the file."""
    left, metadata, geometry = plan.sides[0], {}, "geometry"
    if plan.question == "coverage":
        geometry = left.geometry_name
        index = pd.DataFrame(index=pd.Index([0], name=left.index_name))
        about = pa.Schema.from_pandas(index, preserve_index=True).pandas_metadata
        about["index_columns"], about["column_indexes"] = [schema.names[-1]], []
        about["columns"][0]["field_name"] = schema.names[-1]
        metadata["pandas"] = jsontext.dumps(about)
    if plan.wanted.geometry:
        crs = None if plan.crs is None else plan.crs.to_json_dict()
        column: dict[str, Any] = {"encoding": "WKB", "geometry_types": [], "crs": crs}
        geo = {"version": "1.1.0", "primary_column": geometry, "columns": {geometry: column}}
        metadata["geo"] = jsontext.dumps(geo)
    columns = {name: {"json": True} for name in json_columns(schema, plan)}
    metadata[NOTES_KEY] = jsontext.dumps({"columns": columns, "attrs": counts})
    return schema.with_metadata(metadata)


def json_columns(schema: Any, plan: Plan) -> list[str]:
    left, right = plan.sides
    json = {f"{name}_left" for name in left.json} | {f"{name}_right" for name in right.json}
    json |= {name for name, x in (("left_id", left), ("right_id", right)) if x.id in x.json}
    if plan.question == "coverage":
        json = set(left.json | right.json & {plan.by})
    return [name for name in schema.names if name in json]
