"""Coordinates from one CRS to another, as PROJ would have them."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyproj
from pyproj import CRS

from geoquad._arrays import Floats
from geoquad.crs.identify import crs_name, half_turn, is_lonlat
from geoquad.crs.range import past_a_pole
from geoquad.errors import CRSError

Transformer = Callable[[Floats], Floats]


@lru_cache(maxsize=16)
def route(source: str, target: str, ballpark: bool = True) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True, allow_ballpark=ballpark)


def transformer(source: CRS, target: CRS, ballpark: bool = True) -> Transformer:
    """A function from `(n, 2)` or `(n, 3)` coordinates to their images; NaN where there is none.

    With `ballpark`, a datum is not shifted where PROJ knows no shift. See `datum.shifting`.
    """
    try:
        way = route(source.srs, target.srs, ballpark)
    except pyproj.exceptions.ProjError:
        raise CRSError(
            f"there is no way to transform {crs_name(source)} to {crs_name(target)}. Check both."
        ) from None

    pole = half_turn(source) / 2 if is_lonlat(source) else 0

    def apply(points: Floats) -> Floats:
        axes = [*points.T[:2], *np.nan_to_num(points.T[2:])]  # a missing height would spoil x and y
        if pole:  # world maps pass it by a hair
            hair = (np.abs(axes[1]) > pole) & ~past_a_pole(axes[1], 2 * pole)
            axes[1] = np.where(hair, np.copysign(pole, axes[1]), axes[1])
        # As lists when there is one point, which pyproj would otherwise take for a scalar.
        image = np.stack(way.transform(*(map(list, axes) if len(points) < 2 else axes)), axis=1)
        image[~np.isfinite(image) | np.isnan(points)] = np.nan
        return image

    return apply
