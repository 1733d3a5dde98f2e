"""GeoArrow's native encodings as WKB. Shapely's constructors would lose M."""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# From the outermost list to a position: the type in WKB's header there, or 0 where it has none.
LEVELS = {
    "point": (1,),
    "linestring": (2, 0),
    "polygon": (3, 0, 0),
    "multipoint": (4, 1),
    "multilinestring": (5, 2, 0),
    "multipolygon": (6, 3, 0, 0),
}
AXES = {"xy": 0, "xyz": 1000, "xym": 2000, "xyzm": 3000}  # what each adds to the type


def native_as_wkb(values: pa.ChunkedArray, encoding: str) -> pa.ChunkedArray:
    return pa.chunked_array([_packed(values.combine_chunks(), *LEVELS[encoding])[0]])


def _packed(values: pa.Array, code: int, *inner: int) -> tuple[pa.Array, str]:
    """The bytes of each value, and the axes that its positions have."""
    if inner:
        starts = np.asarray(values.offsets) if len(values) else np.zeros(1, int)
        items, axes = _packed(values.values[starts[0] : starts[-1]], *inner)  # of a slice, its own
        starts = (starts - starts[0]).astype(np.int32)
        lists = pa.ListArray.from_arrays(starts, items)
        pieces = [_bytes(np.diff(starts).astype("<u4")), pc.binary_join(lists, b"")]
    else:
        ordinates = _ordinates(values)
        axes = "".join(axis for axis in "xyzm" if axis in ordinates)
        pieces = [_bytes(np.asarray(ordinates[axis], "<f8")) for axis in axes]
    head = struct.pack("<BI", 1, code + AXES[axes]) if code else b""
    packed = pc.binary_join_element_wise(head, *pieces, b"")
    return pc.if_else(values.is_valid(), packed, None), axes


def _ordinates(positions: pa.Array) -> dict[str, pa.Array]:
    kind = positions.type
    if pa.types.is_struct(kind):
        return {field.name: positions.field(field.name) for field in kind}
    axes = "xym" if kind.value_field.name == "xym" else "xyzm"[: kind.list_size]
    return {axis: pc.list_element(positions, place) for place, axis in enumerate(axes)}


def _bytes(numbers: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(numbers.tobytes())]
    fixed = pa.Array.from_buffers(pa.binary(numbers.itemsize), len(numbers), buffers)
    return fixed.cast(pa.binary())
