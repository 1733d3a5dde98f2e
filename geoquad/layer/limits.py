"""Refuse coordinates that cannot be what they are said to be."""

import numpy as np

from geoquad import crs as crs_
from geoquad._arrays import Floats, Mask
from geoquad.errors import CRSError, GeometryError
from geoquad.layer.source import Source

OVERSHOOT = 0.01  # degrees past a pole or a full turn; Natural Earth's time zones reach 90.0002°


def extent(boxes: Floats) -> Floats:
    """The box around boxes, of which some may be NaN."""
    whole = len(boxes) // 256 * 256  # NumPy reduces long rows much faster than short ones
    if whole > 512:
        rows = boxes[:whole].reshape(-1, 1024)
        ends = np.fmin.reduce(rows), np.fmax.reduce(rows), boxes[whole:].ravel()
        boxes = np.concatenate(ends).reshape(-1, 4)
    low = [np.fmin.reduce(boxes[:, k], initial=np.inf) for k in (0, 1)]
    return np.array(low + [np.fmax.reduce(boxes[:, k], initial=-np.inf) for k in (2, 3)])


def check_finite(source: Source, not_finite: Mask) -> None:
    if not_finite.any():
        rows = np.flatnonzero(not_finite)
        raise GeometryError(
            f"{source.name}: feature {source.named(rows)} has a coordinate that is NaN or "
            "infinite. Mend or remove it."
        )


def check_lonlat(source: Source, boxes: Floats, around: Floats) -> None:
    """`boxes` are in the source's own CRS, and `around` is their extent."""
    if source.crs is None or not source.crs.is_geographic:
        return
    half = crs_.half_turn(source.crs)
    for axis, (letter, word, most) in enumerate(
        [("x", "longitude", 2 * half), ("y", "latitude", half / 2)]
    ):
        if max(-around[axis], around[axis + 2]) <= most + OVERSHOOT:
            continue
        row, column = np.argwhere(np.abs(boxes[:, axis::2]) > most + OVERSHOOT)[0]
        cure = (
            f"Its CRS is given as {crs_.short_name(source.crs)}; if it is projected, correct that."
            if source.states_crs
            else "If it is projected, say in what, as in --crs EPSG:32633 (crs= in Python)."
        )
        swapped = axis and max(-around[0], around[2]) <= most and np.abs(around).max() <= 2 * half
        raise CRSError(
            f"{source.name}: feature {source.named(np.array([row]))} has {letter} = "
            f"{boxes[row, axis + 2 * column]:.10g}, which is not a {word}. "
            + ("Are x and y swapped? Longitude comes first. " if swapped else "")
            + cure
        )
