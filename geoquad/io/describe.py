"""What a file holds, for `geoquad info`."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geoquad.crs.identify import crs_name, given_crs
from geoquad.errors import CRSError
from geoquad.io.api import PathName, place
from geoquad.io.columns import is_binary, is_text, simplified
from geoquad.io.dataset import Column, Dataset, geometry_names
from geoquad.io.files.open import opened
from geoquad.io.wkb import TYPE_NAMES, batched, extent, nulls

MOST_REASONS = 5


def describe(
    path: PathName,
    *,
    layer: str | None = None,
    crs: Any = None,
    encoding: str | None = None,
    xy: Any = None,
    geometry_column: str | None = None,
) -> dict[str, Any]:
    """The format, and the facts about one layer or each, as values that JSON holds."""
    crs = given_crs(crs)
    layers = []
    placed_by = geometry_names(xy, geometry_column)
    with opened(path, encoding=encoding, has_crs=crs is not None, placed_by=placed_by) as source:
        for name in source.layers() if layer is None else [layer]:
            data, kind = source.load(name)
            try:
                stated = place(data, crs, source)
            except CRSError as error:
                if crs is not None:
                    raise
                # Seeing the extent is how one finds out what the CRS is.
                source.request.warn(str(error))
                stated = False
            layers.append({"name": name, "format": kind.title, **_facts(data, stated)})
        return {"file": source.request.name, "layers": layers}


def _facts(data: Dataset, stated: bool) -> dict[str, Any]:
    geometry = nulls(data.length) if data.geometry is None else data.geometry
    missing = shapely.is_missing(geometry)
    with np.errstate(invalid="ignore"):
        invalid = np.flatnonzero(~missing & ~batched(shapely.is_valid, geometry))
    kinds = shapely.get_type_id(geometry[~missing]).tolist()
    return {
        "count": data.length,
        "types": dict(Counter(TYPE_NAMES[kind] for kind in kinds).most_common()),
        "has_z": bool(shapely.has_z(geometry).any()),
        "crs": None if data.crs is None else crs_name(data.crs),
        "crs_name": None if data.crs is None else data.crs.name,
        "crs_stated": stated,
        "extent": extent(geometry),
        "columns": {name: _type_name(column) for name, column in data.columns.items()},
        "missing": int(missing.sum()),
        "empty": int(shapely.is_empty(geometry).sum()),
        "invalid": len(invalid),
        "first_invalid": [
            {"feature": row, "reason": shapely.is_valid_reason(geometry[row])}
            for row in invalid[:MOST_REASONS].tolist()
        ],
    }


def _type_name(column: Column) -> str:
    kind = simplified(column).values.type
    tests = {
        "text": is_text,
        "integer": pa.types.is_integer,
        "float": pa.types.is_floating,
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "datetime": pa.types.is_timestamp,
        "bytes": is_binary,
        "list": pa.types.is_list,
    }
    return (
        "json" if column.json else next((k for k, test in tests.items() if test(kind)), str(kind))
    )
