"""Arrays of geometries: to and from WKB, and what a writer needs to know about them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from geoquad._threads import spans
from geoquad.errors import ReadError
from geoquad.io.dataset import BATCH, Request, feature_at, some_features

# By Shapely's type id. Files know a LinearRing as a LineString.
TYPE_NAMES = (
    *("Point", "LineString", "LineString", "Polygon"),
    *("MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"),
)
FIRST_MULTI, COLLECTION = 4, 7
ALL_DIGITS = 30  # more decimals than a float has, so GEOS writes the shortest exact text


def batched(function: Callable[..., Any], array: Any, **options: Any) -> NDArray[Any]:
    """`function(array)` in pieces, since Shapely's converters are deaf to Ctrl-C."""
    return np.concatenate([function(array[rows], **options) for rows in spans(len(array), BATCH)])


def nulls(length: int) -> NDArray[Any]:
    return np.full(length, None, dtype=object)


def type_names(geometry: NDArray[Any]) -> list[str]:
    kinds = np.unique(shapely.get_type_id(geometry)).tolist()
    return list(dict.fromkeys(TYPE_NAMES[kind] for kind in kinds if kind >= 0))


def to_wkb(geometry: NDArray[Any]) -> Any:
    pieces = (shapely.to_wkb(geometry[rows], flavor="iso") for rows in spans(len(geometry), BATCH))
    return pa.chunked_array([pa.array(piece, pa.binary()) for piece in pieces])


def to_wkt(geometry: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(invalid="ignore"):
        return batched(shapely.to_wkt, geometry, rounding_precision=ALL_DIGITS)


def from_wkb(column: Any, request: Request, first: int = 0) -> NDArray[Any]:
    """`first` is the position, in its file, of the column's first row."""
    pieces = (column[rows].to_numpy(zero_copy_only=False) for rows in spans(len(column), BATCH))
    encoded = np.concatenate(list(pieces))
    return parsed(shapely.from_wkb, encoded, request, lambda row: feature_at(first + row), first)


def parsed(
    parse: Callable[..., Any],
    encoded: NDArray[Any],
    request: Request,
    place: Callable[[int], str],
    first: int = 0,
) -> NDArray[Any]:
    """WKB or WKT as geometries. An open ring is closed, and anything else wrong is an error."""
    with np.errstate(invalid="ignore", over="ignore"):
        geometry = batched(parse, encoded, on_invalid="ignore")
        failed = np.flatnonzero(shapely.is_missing(geometry) & np.not_equal(encoded, nulls(1)))
        for row in failed.tolist():
            geometry[row] = parse(encoded[row], on_invalid="fix")
            if geometry[row] is None:
                try:
                    geometry[row] = parse(encoded[row])
                except shapely.errors.GEOSException as error:
                    raise ReadError(
                        f"{place(row)} has a geometry that cannot be read: {str(error).strip()}. "
                        "Mend or remove it"
                    ) from None
    if len(failed):
        request.warn(f"closed the open rings of {some_features((first + failed).tolist())}")
    return geometry


def simple_parts(geometry: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Every point, line and polygon at any depth, and the row that it is in."""
    parts, rows = geometry, np.arange(len(geometry))
    while (shapely.get_type_id(parts) >= FIRST_MULTI).any():
        parts, owners = shapely.get_parts(parts, return_index=True)
        rows = rows[owners]
    return parts, rows


def irregular(geometry: NDArray[Any]) -> NDArray[Any]:
    """Which are empty, have an empty part, or hold a collection. Libraries mishandle these."""
    found: NDArray[Any] = shapely.is_empty(geometry)
    several = np.flatnonzero(shapely.get_type_id(geometry) >= FIRST_MULTI)
    parts, owners = shapely.get_parts(geometry[several], return_index=True)
    if len(parts):
        odd = irregular(parts) | (shapely.get_type_id(parts) == COLLECTION)
        found[several[owners[odd]]] = True
    return found


def first_not_finite(geometry: NDArray[Any]) -> int | None:
    for rows in spans(len(geometry), BATCH):
        points, owners = shapely.get_coordinates(geometry[rows], return_index=True)
        if not np.isfinite(points).all():
            return int(rows.start + owners[~np.isfinite(points).all(axis=1)][0])
    return None


def extent(geometry: NDArray[Any]) -> list[float] | None:
    boxes = shapely.bounds(geometry)
    boxes = boxes[np.isfinite(boxes).all(axis=1)]
    if not len(boxes):
        return None
    return [*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist()]
