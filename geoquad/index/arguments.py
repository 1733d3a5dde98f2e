"""Boxes, ids and counts as a caller gives them, checked."""

from math import inf
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from geoquad._arrays import Box, Floats, Ints
from geoquad.errors import GeometryError, OptionError
from geoquad.index.search import first_unusable

MOST = 1 << 60  # for an id or a count


def as_count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise OptionError(f"{name} must be a whole number of 1 or more, not {value!r}.")
    return min(int(value), MOST)


def plain_box(box: Any) -> Box | None:
    """One good box, as a Python loop gives it, with no call to NumPy. None for anything else."""
    kind = type(box)
    if kind is np.ndarray and box.shape == (4,):
        box = box.tolist()
    elif kind is not tuple and kind is not list:
        return None
    try:
        x0, y0, x1, y1 = box
        if -inf < x0 <= x1 < inf and -inf < y0 <= y1 < inf:
            return float(x0), float(y0), float(x1), float(y1)
    except (TypeError, ValueError):
        pass
    return None


def as_boxes(boxes: ArrayLike) -> Floats:
    shape = "A box is (xmin, ymin, xmax, ymax), and many are an (n, 4) array"
    try:
        array = np.asarray(boxes, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise GeometryError(f"{shape} of numbers. For geometries, pass their bounds.") from error
    if array.shape not in ((0,), (4,)) and (array.ndim != 2 or array.shape[1] != 4):
        raise GeometryError(f"{shape}, not one of shape {array.shape}.")
    first = boxes[0] if isinstance(boxes, list | tuple) and boxes else None
    if hasattr(boxes, "bottomright") or hasattr(first, "bottomright"):
        raise GeometryError(
            "A pygame Rect is (x, y, width, height), but a box is (xmin, ymin, xmax, ymax). "
            "Pass (*rect.topleft, *rect.bottomright)."
        )
    # A read-only array is another type to Numba, and would compile every kernel again.
    array = (array if array.flags.writeable else array.copy()).reshape(-1, 4)
    bad = first_unusable(array)
    if bad >= 0:
        cure = (
            "has a minimum above its maximum. The order is (xmin, ymin, xmax, ymax)"
            if np.isfinite(array[bad]).all()
            else "is not finite. Leave out such boxes; empty geometries have them"
        )
        raise GeometryError(f"box {bad}, {tuple(array[bad].tolist())}, {cure}.")
    return array


def as_box(box: ArrayLike) -> Box:
    if one := plain_box(box):
        return one
    array = as_boxes(box)
    if len(array) != 1:
        raise GeometryError(f"one box was expected, not {len(array):,}. For many, use join().")
    return tuple(array[0].tolist())


def plain_id(id: object) -> int | None:
    """One id as an int; None for anything else."""
    return int(id) if (type(id) is int or isinstance(id, np.integer)) and 0 <= id < MOST else None


def as_ids(ids: ArrayLike) -> Ints:
    array = np.atleast_1d(np.asarray(list(ids) if isinstance(ids, set | frozenset) else ids))
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise OptionError(
            f"ids must be one whole number or a flat list of them, not {array.dtype} values "
            f"of shape {array.shape}."
        )
    return array.astype(np.int64)
