"""The rows that meet conditions and boxes."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Box, Floats, Mask
from geoquad.crs.identify import half_turn, is_lonlat
from geoquad.crs.range import extent_of
from geoquad.errors import OptionError
from geoquad.io import georef
from geoquad.io.dataset import Dataset, Request
from geoquad.io.selection.where import Condition
from geoquad.io.tally import Tally
from geoquad.io.wkb import batched, dataset_boxes, decode_geometry

if TYPE_CHECKING:
    from geoquad.io.selection.statistics import Ranges

LONG = 300_000  # features; Shapely decodes so many in the time that the kernels take to load


@dataclass(frozen=True)
class Selection:
    """A row must meet all of these."""

    conditions: tuple[Condition, ...] = ()
    boxes: tuple[Box, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.conditions or self.boxes)

    def narrowed(self, where: object, bbox: object) -> "Selection":
        conditions = () if where is None else (Condition(where),)
        boxes = () if bbox is None else (_checked_box(bbox),)
        return Selection(self.conditions + conditions, self.boxes + boxes)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for condition in self.conditions for name in condition.names)

    def may_hold(self, ranges: "Ranges", count: int) -> Mask:
        """Which of `count` files or row groups may have a row that meets the conditions."""
        possible = np.ones(count, bool)
        for condition in self.conditions:
            from geoquad.io.selection.statistics import may_hold

            possible &= may_hold(condition, ranges, count)
        return possible

    def apply(self, data: Dataset, request: Request, seen: int) -> Floats:
        """Leave only the chosen rows, with which `seen` have been read in all.

        Returns the extent of those that a box was tried on.
        """
        extents = [np.full(4, np.nan) if data.skipped is None else data.skipped.extent]
        for condition in self.conditions:
            from geoquad.io.selection.evaluate import met_by

            data.keep(met_by(condition, data, request))
        for box in self.boxes:
            if not data.has_geometry:
                raise OptionError("it is a plain table, so bbox has no geometry to test. Use where")
            georef.follow_geodesics(straight := replace(data), request)
            boxes = dataset_boxes(straight, compiled=seen > LONG)
            extents.append(extent_of(boxes))
            data.keep(_meeting(straight, boxes, windows(box, data.crs), request))
        data.forget_box()
        data.skipped = None
        return extent_of(np.array(extents))


def windows(box: Box, crs: CRS | None) -> list[Box]:
    """The box, and where it comes round again if it goes on past the antimeridian."""
    west, south, east, north = box
    half = half_turn(crs) if is_lonlat(crs) else np.inf
    shifts = [0, *[-2 * half] * (east > half), *[2 * half] * (west < -half)]
    return [(west + shift, south, east + shift, north) for shift in shifts]


def may_meet(boxes: Floats, places: list[Box]) -> Mask:
    """Which boxes reach any of the places. One of NaN, which is not known, may."""
    apart = [(boxes[:, :2] > each[2:]) | (boxes[:, 2:] < each[:2]) for each in places]
    return np.asarray(~np.any(apart, axis=2).all(axis=0))


def _meeting(data: Dataset, boxes: Floats, places: list[Box], request: Request) -> Mask:
    """Only a feature whose box is across the edge of a place is decoded."""
    within = [(boxes[:, :2] >= each[:2]) & (boxes[:, 2:] <= each[2:]) for each in places]
    met = np.asarray(np.all(within, axis=2).any(axis=0))
    undecided = may_meet(boxes, places) & ~met
    edge = replace(data, columns={}, originals=None)
    edge.keep(undecided)
    # Its open rings are told of when it is decoded for good.
    decode_geometry(edge, replace(request, tally=Tally(), streamed=True))
    for west, south, east, north in places:
        corners = shapely.multipoints([(west, south), (east, north)])
        box = shapely.box(*corners.bounds) if west < east and south < north else corners.convex_hull
        shapely.prepare(box)  # which also takes invalid shapes as they are
        met[undecided] |= batched(box.intersects, edge.shapes)
    return met


def _checked_box(given: object) -> Box:
    try:
        west, south, east, north = np.asarray(given, float).tolist()
        is_box = bool(np.isfinite([west, south, east, north]).all()) and np.ndim(west) == 0
    except (TypeError, ValueError):
        is_box = False
    if not is_box:
        raise OptionError(f"bbox must be four numbers, xmin, ymin, xmax, ymax, not {given!r}.")
    for axis, low, high in ("x", west, east), ("y", south, north):
        if low > high:
            across = " Across the antimeridian, go on past 180, as in 170,-20,190,-10."
            raise OptionError(
                f"bbox is inverted: {axis}min, {low:g}, is over {axis}max, {high:g}. Give xmin, "
                f"ymin, xmax, ymax.{across * (axis == 'x')}"
            )
    return west, south, east, north
