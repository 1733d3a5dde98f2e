"""Arrays of geometries: to and from WKB, and what a writer needs to know about them."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from geoquad._arrays import Floats, Geometries, Ints, Mask, are_finite, concat_columns, offsets
from geoquad._threads import spans
from geoquad.crs.range import extent_of
from geoquad.errors import ReadError
from geoquad.geometry.parts import COLLECTION, MULTIPOINT, POLYGON
from geoquad.geometry.points import flat_points, point_boxes, point_rows, points_wkb
from geoquad.io.dataset import BATCH, ArrowArray, Dataset, Request, feature_at

# By Shapely's type id. Files know a LinearRing as a LineString.
TYPE_NAMES = (
    *("Point", "LineString", "LineString", "Polygon"),
    *("MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"),
)
WKB_NAMES = dict(enumerate(dict.fromkeys(TYPE_NAMES), 1))
WKB_COLLECTION = 7  # the types after it are curves and surfaces, and it may hold them
PLAIN_VERTICES = 4096  # so that a batch of such polygons stays within Arrow's 32-bit offsets
ALL_DIGITS = 30  # more decimals than a float has, so GEOS writes the shortest exact text
OPEN_RINGS = "closed the open rings of {features}"

Refuse = Callable[[int, str], None]  # told of a row whose geometry cannot be read, and why


def batched(
    function: Callable[..., np.ndarray], array: np.ndarray, **options: object
) -> np.ndarray:
    """`function(array)` in pieces, since Shapely's converters are deaf to Ctrl-C."""
    return np.concatenate([function(array[rows], **options) for rows in spans(len(array), BATCH)])


def nulls(length: int) -> Geometries:
    return np.full(length, None, dtype=object)


def type_names(geometry: Geometries) -> list[str]:
    kinds = np.unique(shapely.get_type_id(geometry)).tolist()
    return list(dict.fromkeys(TYPE_NAMES[kind] for kind in kinds if kind >= 0))


def one_of_each_kind(geometry: Geometries) -> Ints:
    """The positions of a few that show all the types and dimensions."""
    kinds = 4 * shapely.get_type_id(geometry) + 2 * shapely.has_z(geometry)
    kinds += shapely.has_m(geometry)
    return np.unique(kinds, return_index=True)[1]


def set_points(data: Dataset, xy: Floats) -> None:
    """Give it these points as its geometry. NaN is none."""
    data.wkb, data.xy = pa.chunked_array([points_wkb(xy)]), xy


def dataset_boxes(data: Dataset, compiled: bool = True) -> Floats:
    """Each feature's box. It is NaN for one that is missing, empty or cannot be read."""
    if data.wkb is None:
        return np.asarray(shapely.bounds(data.geometry))
    if data.xy is not None:
        return np.tile(data.xy, 2)
    if (boxes := plain_boxes(data.wkb, compiled)) is not None:
        return boxes
    return np.asarray(shapely.bounds(from_wkb(data.wkb, refuse=lambda *_: None)[0]))


def plain_boxes(wkb: ArrowArray, compiled: bool = True) -> Floats | None:
    """The boxes, with no Shapely objects, if all is flat and there is no empty part or collection.

    Only points can do without the `compiled` kernels, which take most of a second to load.
    """
    if (xy := flat_points(wkb)) is not None:
        return point_boxes(xy)
    if not compiled:
        return None
    from geoquad.geometry.parsed import parse_wkb

    wkb = wkb.cast(pa.large_binary())
    found, rejected = parse_wkb(wkb.combine_chunks() if isinstance(wkb, pa.ChunkedArray) else wkb)
    is_empty = np.isnan(found.boxes[:, 0]) & (found.types >= 0)
    return None if len(rejected) or found.has_z_or_m.any() or is_empty.any() else found.boxes


def is_iso(wkb: ArrowArray) -> bool:
    """Whether its types are those that all formats and programs know, and not PostGIS's."""
    return all(code < 4000 and code % 1000 in WKB_NAMES for code in type_codes(wkb))


def type_codes(wkb: ArrowArray) -> set[int]:
    if point_rows(wkb):
        return {1}
    heads = pc.binary_slice(wkb, 0, 5).drop_null().unique().to_pylist()
    return {int.from_bytes(head[1:], "little" if head[:1] == b"\1" else "big") for head in heads}


def base_types(wkb: ArrowArray) -> set[int]:
    """The codes without ISO's thousands, or PostGIS's flags, for Z and M."""
    return {(code & 0xFFFF) % 1000 for code in type_codes(wkb)}


def to_wkb(geometry: Geometries) -> ArrowArray:
    return pa.chunked_array([_wkb(geometry[rows]) for rows in spans(len(geometry), BATCH)])


def _wkb(geometry: Geometries) -> ArrowArray:
    """A flat polygon of one ring is a header and a copy of its coordinates. GEOS does the rest."""
    counts = shapely.get_num_coordinates(geometry)
    plain = (shapely.get_type_id(geometry) == POLYGON) & (counts > 0) & (counts <= PLAIN_VERTICES)
    plain &= shapely.get_num_interior_rings(geometry) == 0
    plain &= shapely.get_coordinate_dimension(geometry) == 2
    rest = shapely.to_wkb(np.where(plain, nulls(1), geometry), flavor="iso")
    others = pa.array(rest, pa.binary())
    if not plain.any():
        return others
    headers = np.zeros(plain.sum(), "u1, <u4, <u4, <u4")
    headers[:] = 1, 3, 1, 0  # little-endian, a polygon, one ring, its vertices
    headers["f3"] = counts[plain]
    xy = shapely.get_coordinates(geometry[plain]).astype("<f8", copy=False)
    halves = _binary(headers, np.full(len(headers), 13)), _binary(xy, 16 * counts[plain])
    return pc.replace_with_mask(others, plain, pc.binary_join_element_wise(*halves, b""))


def _binary(content: NDArray[np.generic], sizes: Ints) -> pa.BinaryArray:
    buffers = [None, pa.py_buffer(offsets(sizes).astype(np.int32)), pa.py_buffer(content.tobytes())]
    return pa.Array.from_buffers(pa.binary(), len(sizes), buffers)


def to_wkt(geometry: Geometries) -> pa.LargeStringArray:
    with np.errstate(invalid="ignore"):
        texts = batched(shapely.to_wkt, geometry, rounding_precision=ALL_DIGITS)
    return pa.array(texts, pa.large_string())


def from_wkb(
    column: ArrowArray, first: int | Ints = 0, refuse: Refuse | None = None
) -> tuple[Geometries, Mask]:
    """`parsed`, for Arrow binary. `first` is the position in its file of the first row, or each."""
    places = first + np.arange(len(column)) if np.ndim(first) == 0 else np.asarray(first)

    def decoded(rows: slice) -> tuple[Geometries, Mask]:
        encoded, start = column[rows].to_numpy(zero_copy_only=False), rows.start
        refuse_here = refuse and (lambda row, fault: refuse(start + row, fault))
        return parsed(
            shapely.from_wkb, encoded, lambda k: feature_at(places[start + k]), refuse_here
        )

    geometry, closed = concat_columns(map(decoded, spans(len(column), BATCH)))
    return geometry, closed


def decode_geometry(data: Dataset, request: Request) -> None:
    if data.xy is not None:
        located = ~np.isnan(data.xy[:, 0])
        data.geometry = nulls(data.length)
        data.geometry[located] = batched(shapely.points, data.xy[located])
    elif data.wkb is not None:
        places = data.places
        data.geometry, closed = from_wkb(
            data.wkb, places, lambda row, fault: request.refuse(int(places[row]), fault)
        )
        request.note(OPEN_RINGS, places[closed].tolist())
    data.wkb = data.xy = None


def parsed(
    parse: Callable[..., Geometries],
    encoded: NDArray[np.object_],
    place: Callable[[int], str],
    refuse: Refuse | None = None,
) -> tuple[Geometries, Mask]:
    """WKB or WKT as geometries. Also which had an open ring to close; other faults are refused."""
    with np.errstate(invalid="ignore", over="ignore"):
        geometry = batched(parse, encoded, on_invalid="ignore")
        failed = shapely.is_missing(geometry)
        failed[failed] = np.not_equal(encoded[failed], nulls(1))
        for row in np.flatnonzero(failed).tolist():
            geometry[row] = parse(encoded[row], on_invalid="fix")
            if geometry[row] is None:
                try:
                    geometry[row] = parse(encoded[row])
                except shapely.errors.GEOSException as error:
                    fault = f"{place(row)} has a geometry that cannot be read: {str(error).strip()}"
                    if refuse is None:
                        raise ReadError(f"{fault}. Fix or remove it") from None
                    refuse(row, f"{fault}. Fix or remove it")
                    failed[row] = False
    return geometry, failed


def irregular(geometry: Geometries) -> Mask:
    """Which are empty, have an empty part, or hold a collection. Libraries mishandle these."""
    found: Mask = shapely.is_empty(geometry)
    several = np.flatnonzero(shapely.get_type_id(geometry) >= MULTIPOINT)
    parts, owners = shapely.get_parts(geometry[several], return_index=True)
    if len(parts):
        odd = irregular(parts) | (shapely.get_type_id(parts) == COLLECTION)
        found[several[owners[odd]]] = True
    return found


def total_bounds(geometry: Geometries) -> list[float] | None:
    boxes = shapely.bounds(geometry)
    boxes = boxes[are_finite(boxes)]
    return extent_of(boxes).tolist() if len(boxes) else None
