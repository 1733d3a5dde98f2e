"""A column's x and y as arrays for the kernels, with what is known of each row."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from geoquad._arrays import (
    Codes,
    Floats,
    Geometries,
    Ints,
    Mask,
    appended,
    blanked,
)
from geoquad._jit import expect
from geoquad._threads import Pool, weighted_spans
from geoquad.geometry import parts, wkb
from geoquad.geometry.coordinates import (
    Coordinates,
    boxes_of,
    concat_coordinates,
    coordinates_of,
    part_counts,
    point_coordinates,
    select,
    tidied,
    vertex_counts,
)
from geoquad.geometry.points import box_corners, flat_points, point_boxes
from geoquad.geometry.validity import plainly_valid

# A row's status. One that is SOUND is valid or is nothing, and its coordinates are all of it.
SOUND, UNCHECKED, NEEDS_GEOS = range(3)
# In vertices: the work on a feature as such, and in a task, whose geometries stay in the cache.
FEATURE_COST, TASK_COST = 6, 100_000
COSTED = 4096  # features that are sampled to size the tasks

_TYPE_OF_CODE = np.array([-1, 0, 1, 3, 4, 5, 6, -1], np.int8)  # the last is for a rejected row
_NEEDS_GEOS = np.isin(np.arange(9), [parts.RING, parts.MULTIPOINT, parts.COLLECTION])


class Parsed(NamedTuple):
    coordinates: Coordinates  # a collection has none
    boxes: Floats
    types: Codes  # Shapely's
    status: Codes  # raised to SOUND, in place, as rows are found to be
    has_z_or_m: Mask
    exact: Mask  # the coordinates give back the geometry, vertex for vertex


def _status(types: Codes, boxes: Floats) -> Codes:
    status = np.where(types > parts.POINT, np.int8(UNCHECKED), np.int8(SOUND))
    status[_NEEDS_GEOS[types]] = NEEDS_GEOS
    if not np.isfinite(boxes).all():
        status[~np.isfinite(boxes).all(axis=1) & (types >= 0)] = NEEDS_GEOS
    return status


def parse_wkb(values: pa.LargeBinaryArray) -> tuple[Parsed, Ints]:
    """Also the rows that only GEOS can read, which are missing here."""
    if (xy := flat_points(values)) is not None:
        types, status = np.zeros((2, len(xy)), np.int8)
        flags = np.zeros(len(xy), bool), np.ones(len(xy), bool)
        parsed = Parsed(point_coordinates(xy), point_boxes(xy), types, status, *flags)
        return parsed, np.empty(0, np.int64)
    raw, codes, extras = wkb.parse(values)
    types, boxes = _TYPE_OF_CODE[codes], boxes_of(raw)
    exact = (extras == 0) & (raw.dimensions >= 0)
    if types.max(initial=0) == parts.POINT:
        coordinates = raw
    else:
        singles = part_counts(raw)
        coordinates, untouched = tidied(raw)
        exact &= untouched & ((singles > 1) | (types <= parts.POLYGON))
    status = _status(types, boxes)
    status[raw.dimensions < 0] = SOUND
    parsed = Parsed(coordinates, boxes, types, status, extras > 0, exact | (codes == wkb.NULL))
    return parsed, np.flatnonzero(codes == wkb.REJECTED)


def of_coordinates(coordinates: Coordinates) -> Parsed:
    types = _TYPE_OF_CODE[coordinates.dimensions + 1 + wkb.MULTI * (part_counts(coordinates) > 1)]
    boxes, none = boxes_of(coordinates), np.zeros(len(types), bool)
    return Parsed(coordinates, boxes, types, _status(types, boxes), none, ~none)


def parse_shapely(geometries: Geometries, pool: Pool, proving: bool) -> Parsed:
    """While one thread is `proving` validity, another can have the GIL for Shapely."""
    boxes = np.empty((len(geometries), 4))
    types, status = np.empty((2, len(geometries)), np.int8)
    deep, exact = np.zeros((2, len(geometries)), bool)

    def work(rows: slice) -> Coordinates | None:
        """None for plain points, whose boxes say it all."""
        some = geometries[rows]
        types[rows] = type_ids = shapely.get_type_id(some)
        shapely.bounds(some, out=boxes[rows])
        deep[rows] = shapely.get_coordinate_dimension(some) > 2
        if not types[rows].any() and np.isfinite(boxes[rows]).all():
            status[rows] = SOUND
            return None
        status[rows] = _status(types[rows], boxes[rows])
        if (collections := types[rows] == parts.COLLECTION).any():
            coordinates = coordinates_of(blanked(some, collections))
        else:
            coordinates = coordinates_of(some, type_ids)
        if proving:
            _prove(coordinates, status[rows], slice(0, len(some)), always=False)
        return coordinates

    def points(rows: slice) -> Coordinates:
        return point_coordinates(box_corners(boxes[rows]))

    stride = -(-len(geometries) // COSTED) or 1
    costs = float(stride) * (FEATURE_COST + shapely.get_num_coordinates(geometries[::stride]))
    tasks = [slice(stride * x.start, stride * x.stop) for x in weighted_spans(costs, TASK_COST)]
    expect(costs.sum())
    done = pool.for_one_pass(costs.sum()).map(work, tasks, "checking")
    if any(done):
        joined = concat_coordinates([x or points(k) for x, k in zip(done, tasks, strict=True)])
    else:
        joined = points(slice(None))
    return Parsed(joined, boxes, types, status, deep, exact)


def prove(parsed: Parsed, pool: Pool, always: bool) -> None:
    """Settle the rows that are UNCHECKED. With `always`, GEOS is spared however few they are."""
    if (parsed.status == UNCHECKED).any():
        costs = FEATURE_COST + vertex_counts(parsed.coordinates) * (parsed.status == UNCHECKED)
        tasks = weighted_spans(costs, TASK_COST)
        work = partial(_prove, parsed.coordinates, parsed.status, always=always)
        pool.for_one_pass(costs.sum()).map(work, tasks, "checking")


def _prove(every: Coordinates, statuses: Codes, rows: slice, always: bool) -> None:
    status = statuses[rows]
    if len(unchecked := np.flatnonzero(status == UNCHECKED)) > len(status) / 2:
        features = every.features[rows.start : rows.stop + 1]
        some = every._replace(features=features, dimensions=every.dimensions[rows])
        status[unchecked] = np.where(plainly_valid(some, always)[unchecked], SOUND, NEEDS_GEOS)
    elif len(unchecked):
        proven = plainly_valid(select(every, rows.start + unchecked), always)
        status[unchecked] = np.where(proven, SOUND, NEEDS_GEOS)


def concat_parsed(several: Sequence[Parsed]) -> Parsed:
    if len(several) == 1:
        return several[0]
    coordinates, *columns = zip(*several, strict=True)
    if all(not x.types.any() and len(x.coordinates.xy) == len(x.types) for x in several):
        joined = point_coordinates(np.concatenate([each.xy for each in coordinates]))
    else:
        joined = concat_coordinates(coordinates)
    return Parsed(joined, *map(np.concatenate, columns))


def gather_parsed(several: Iterator[Parsed], rows: int, size: int) -> Parsed:
    """`concat_parsed`, letting go of each as it is copied. See `GeometryColumn.gathered`."""
    parsed = next(several)
    arrays, times = _arrays_of(parsed.coordinates, parsed), 1.25 * rows / max(len(parsed.types), 1)
    capacities = [min(int(times * len(x)), 2 * size // max(x[:1].nbytes, 1)) for x in arrays]
    used, split = [*map(len, arrays)], len(Coordinates._fields)
    for parsed in several:
        own = parsed.coordinates
        own = own._replace(paths=own.paths[1:] + used[0], features=own.features[1:] + used[1] - 1)
        for k, values in enumerate(_arrays_of(own, parsed)):
            arrays[k] = appended(arrays[k], used[k], values, capacities[k])
            used[k] += len(values)
    done = [array[:length] for array, length in zip(arrays, used, strict=True)]
    return Parsed(Coordinates(*done[:split]), *done[split:])


def _arrays_of(coordinates: Coordinates, parsed: Parsed) -> list[np.ndarray]:
    return [*coordinates, *parsed[1:]]


def spliced(old: Parsed, new: Parsed, order: Ints) -> Parsed:
    """Rows of the two, by their places among the `old` and then the `new`."""
    (ours, theirs), *columns = zip(*[old, new], strict=True)
    return Parsed(select(ours, order, then=theirs), *(np.concatenate(x)[order] for x in columns))
