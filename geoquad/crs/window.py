"""Which features in one CRS lie far from an extent in another, so that they need no transform."""

from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Mask
from geoquad.crs.identify import full_turn, ground_unit
from geoquad.crs.transform import transformer

SAMPLES = 17  # along each side of the extent
MARGIN = 0.1  # of the window's size
LEAST_MARGIN = 10_000.0  # metres; two routes between datums differ by far less
LEAST_MERIDIAN = 3.97e7  # metres round the Earth, at the curvature of a meridian on the equator


class Window(NamedTuple):
    box: tuple[float, float, float, float]
    turn: float  # 360° if x is a longitude, else 0
    core: tuple[float, float, float, float]  # the same with no margin
    keeps_far: bool = False  # what lies outside matters too, and is kept if it can be reprojected

    @property
    def shifts(self) -> Floats:
        return np.unique(np.arange(-2, 3) * self.turn)

    def grown(self, metres: float) -> "Window | None":
        """To hold all that is within a distance; None where the map's scale is not known."""
        if not metres or not self.turn:
            return None if metres else self
        west, south, east, north = self.box
        up = metres / LEAST_MERIDIAN * self.turn
        latitude = min((max(-south, north) + up) / self.turn * 2 * np.pi, np.pi / 2)
        across = min(up / np.cos(latitude), self.turn)
        return self._replace(box=(west - across, south - up, east + across, north + up))

    def area(self) -> shapely.Geometry:
        west, south, east, north = self.box
        return shapely.union_all(shapely.box(west + self.shifts, south, east + self.shifts, north))

    def holds(self, boxes: Floats) -> Mask:
        west, south, east, north = self.box
        between = (boxes[:, :1] >= west + self.shifts) & (boxes[:, 2:3] <= east + self.shifts)
        return between.any(axis=1) & (boxes[:, 1] >= south) & (boxes[:, 3] <= north)

    def clamp(self, places: Floats) -> Floats:
        """The nearest places in the core."""
        return places.clip(self.core[:2], self.core[2:])

    def misses(self, boxes: Floats) -> Mask:
        """Which boxes lie wholly outside. One that is NaN does not."""
        west, south, east, north = self.box
        beside = np.ones(len(boxes), bool)
        for shift in self.shifts:
            beside &= (boxes[:, 0] > east + shift) | (boxes[:, 2] < west + shift)
        return beside | (boxes[:, 1] > north) | (boxes[:, 3] < south)


def window_around(extent: Floats, crs: CRS, other: CRS) -> Window | None:
    """A box in the `other` CRS that holds all of `extent` with a margin, if any does."""
    if not np.isfinite(extent).all():
        return None
    axes = (np.linspace(extent[k], extent[k + 2], SAMPLES) for k in (0, 1))
    image = transformer(crs, other)(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2))
    if np.isnan(image).any():
        return None
    turn = full_turn(other)
    if turn:  # all on one side of the antimeridian
        image[:, 0] -= turn * np.round((image[:, 0] - image[len(image) // 2, 0]) / turn)
    # A step between samples is more than the map bulges between them, and is vast at a pole or a
    # tear.
    grid = image.reshape(SAMPLES, SAMPLES, 2)
    steps = np.maximum(*(np.abs(np.diff(grid, axis=k)).max(axis=(0, 1)) for k in (0, 1)))
    low, high = image.min(axis=0), image.max(axis=0)
    margin = MARGIN * (high - low) + 2 * steps + LEAST_MARGIN / ground_unit(other)
    return Window((*(low - margin).tolist(), *(high + margin).tolist()), turn, (*low, *high))
