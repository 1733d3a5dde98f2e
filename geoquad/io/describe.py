"""What a file holds, for `geoquad info`."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely

from geoquad.crs.identify import crs_name, given_crs
from geoquad.errors import CRSError
from geoquad.io import georef
from geoquad.io.api import PathName
from geoquad.io.batches import decoded_batches
from geoquad.io.columns import type_name
from geoquad.io.dataset import Dataset, Request, geometry_names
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
    crs, layers = given_crs(crs), []
    how = {"encoding": encoding, "placed_by": geometry_names(xy, geometry_column)}
    with opened(path, has_crs=crs is not None, streamed=True, **how) as source:
        for name in source.layers() if layer is None else [layer]:
            request, kind = source.find(name)
            facts = _facts(decoded_batches(request, kind), crs, request)
            layers.append({"name": name, "format": kind.title, **facts})
            request.report()
        return {"file": source.request.name, "layers": layers}


def _facts(batches: Iterable[Dataset], crs: Any, request: Request) -> dict[str, Any]:
    types, counts, corners = Counter[str](), Counter[str](), []
    reasons, misfit = list[dict[str, Any]](), False
    for data in batches:
        stated = data.crs is not None
        try:
            georef.place(data, False if misfit else crs, request)
        except CRSError as error:
            if crs is not None:
                raise
            request.warn(str(error))  # seeing the extent is how one finds out what the CRS is
            misfit = True
        geometry = nulls(data.length) if data.geometry is None else data.geometry
        missing = shapely.is_missing(geometry)
        with np.errstate(invalid="ignore"):
            invalid = np.flatnonzero(~missing & ~batched(shapely.is_valid, geometry))
        types.update(TYPE_NAMES[kind] for kind in shapely.get_type_id(geometry[~missing]).tolist())
        counts.update(
            count=data.length,
            z=int(shapely.has_z(geometry).sum()),
            missing=int(missing.sum()),
            empty=int(shapely.is_empty(geometry).sum()),
            invalid=len(invalid),
        )
        corners += extent(geometry) or []
        rows = invalid[: MOST_REASONS - len(reasons)]
        for place, why in zip(
            data.positions(rows), shapely.is_valid_reason(geometry[rows]), strict=True
        ):
            reasons.append({"feature": place, "reason": why})
    return {
        "count": counts["count"],
        "types": dict(types.most_common()),
        "has_z": bool(counts["z"]),
        "crs": None if data.crs is None else crs_name(data.crs),
        "crs_name": None if data.crs is None else data.crs.name,
        "crs_stated": stated,
        "extent": extent(shapely.points(np.reshape(corners, (-1, 2)))),
        "columns": {name: type_name(column) for name, column in data.columns.items()},
        **{key: counts[key] for key in ("missing", "empty", "invalid")},
        "first_invalid": reasons,
    }
