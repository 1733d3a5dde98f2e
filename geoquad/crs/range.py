"""How far coordinates reach, and how far longitudes and latitudes may."""

import numpy as np
from pyproj import CRS

from geoquad._arrays import Floats, Mask
from geoquad.crs.identify import half_turn, is_lonlat

OVERSHOOT = 0.01  # degrees past a pole or a full turn; Natural Earth's time zones reach 90.0002°


def extent_of(boxes: Floats) -> Floats:
    """The box around boxes, of which some may be NaN."""
    bulk = len(boxes) // 256 * 256  # NumPy reduces long rows much faster than short ones
    if bulk > 512:
        rows = boxes[:bulk].reshape(-1, 1024)
        ends = np.fmin.reduce(rows), np.fmax.reduce(rows), boxes[bulk:].ravel()
        boxes = np.concatenate(ends).reshape(-1, 4)
    low = [np.fmin.reduce(boxes[:, k], initial=np.inf) for k in (0, 1)]
    return np.array(low + [np.fmax.reduce(boxes[:, k], initial=-np.inf) for k in (2, 3)])


def past_a_turn(values: Floats, half: float = 180) -> Mask:
    """Which cannot be angles. Longitudes wrap up to a full turn. `half` is 180° in their unit."""
    return np.abs(values) > 2 * half + OVERSHOOT


def past_a_pole(values: Floats, half: float = 180) -> Mask:
    return np.abs(values) > half / 2 + OVERSHOOT


def first_misfit(boxes: Floats, wrong: Mask) -> tuple[int, str]:
    """The first box with a `wrong` side, and such as `x = 512, which is not a longitude`."""
    row, side = np.argwhere(wrong)[0]
    axis, angle = (("x", "longitude"), ("y", "latitude"))[side % 2]
    return int(row), f"{axis} = {boxes[row, side]:.10g}, which is not a {angle}"


def impossible_sides(boxes: Floats, half: float = 180) -> Mask:
    """Which sides of these boxes are no longitude or no latitude."""
    return past_a_turn(boxes, half) | (past_a_pole(boxes, half) & [False, True, False, True])


def why_impossible(box: Floats, half: float = 180) -> str:
    """Such as `y = 110, which is not a latitude. Are x and y swapped? ...`."""
    swapped = not impossible_sides(box[None, [1, 0, 3, 2]], half).any()
    text = first_misfit(box[None], impossible_sides(box[None], half))[1]
    return text + ". Are x and y swapped? Longitude comes first" * swapped


def impossible_boxes(boxes: Floats, crs: CRS | None) -> dict[int, str]:
    """`why_impossible`, for each box that cannot be in this CRS."""
    if not is_lonlat(crs):
        return {}
    rows = np.flatnonzero(impossible_sides(boxes, half := half_turn(crs)).any(axis=1))
    return {row: why_impossible(boxes[row], half) for row in rows.tolist()}
