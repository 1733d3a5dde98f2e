"""Shapes and columns, made small enough to mail. `script/unpack.js` unpacks them.

A blob is deflated bytes in base 64, so no text from a table appears in the page's source.
"""

import base64
import json
import zlib

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, owners
from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.parts import explode

FINEST = -36  # the smallest step is 2 to this; the map is 256 across
SIMPLIFIED = 12  # bits; at this and fewer, vertices that add nothing are left out too

PageData = dict[str, object]  # for the page's script, as JSON


def blob(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 4)).decode()


def weight(packed: object) -> int:
    """Bytes in the page."""
    return len(json.dumps(packed))


def integers(values: Ints) -> PageData:
    """Signs folded into the lowest bit, then all the first bytes, all the second, and so on."""
    values = np.asarray(values, np.int64).ravel()
    folded = ((values << 1) ^ (values >> 63)).astype("<u8")
    planes = (int(folded.max(initial=0)).bit_length() + 7) // 8
    data = folded.view(np.uint8).reshape(-1, 8)[:, :planes].T.tobytes()
    return {"count": len(values), "planes": blob(data)}


def quantized_shapes(every: Geometries, origin: Floats, scale: Floats, bits: int) -> PageData:
    """Each shape on a grid of its own, `bits` finer than its size, or more if it is thin."""
    boxes = shapely.bounds(every)
    with np.errstate(divide="ignore", invalid="ignore"):
        side = ((boxes[:, 2:] - boxes[:, :2]) * scale).max(axis=1)
        width = shapely.area(every) / shapely.length(every) * scale.min()
        step = np.fmin(side / 2**bits, np.where(width > 0, width / 8, np.nan))
        powers = np.where(step > 0, np.floor(np.log2(step)), FINEST + 12)
    powers = np.maximum(powers, FINEST).astype(np.int64)
    if bits <= SIMPLIFIED:
        fewer = shapely.simplify(every, 2.0**powers / scale.max(), preserve_topology=False)
        every = np.where(shapely.is_empty(fewer), every, fewer)
    parts, shape = explode(every)
    xy, paths, features, dimensions, _ = coordinates_of(parts)
    part = owners(features)
    owner = shape[part][owners(paths)]
    grid = np.round((xy - origin) * scale / 2.0 ** powers[owner, None]).astype(np.int64)
    moves, first = np.diff(grid, axis=0, prepend=0), np.diff(owner, prepend=-1) > 0
    return {
        "powers": integers(powers),
        "runs": integers(np.bincount(shape[part], minlength=len(every))),
        "counts": integers(np.diff(paths)),
        "kinds": integers(dimensions[part].astype(np.int64)),
        "firsts": integers(grid[first]),
        "moves": integers(moves[~first]),
    }


def floats(values: Floats) -> PageData:
    """Bit for bit, in planes of bytes as for `integers`."""
    data = np.ascontiguousarray(values, "<f8").view(np.uint8).reshape(-1, 8).T.tobytes()
    return {"count": len(values), "planes": blob(data)}


def texts(values: list[str | None]) -> str:
    listed = json.dumps(values, separators=(",", ":"), ensure_ascii=False)
    return blob(listed.encode(errors="backslashreplace"))
