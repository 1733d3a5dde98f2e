"""RFC 7946's rules on the antimeridian (its section 3.1.9) and the poles (5.3)."""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Mask, marked
from geoquad.crs.identify import half_turn
from geoquad.crs.range import impossible_sides, why_impossible
from geoquad.errors import CRSError
from geoquad.geometry import antimeridian, parts
from geoquad.geometry.vertices import vertices_of, with_vertices
from geoquad.io.dataset import SKIP, Dataset, Request
from geoquad.io.georef import repaired, wrap_geometries

JUMP = 340  # degrees; as in ogr2ogr, an edge this wide is taken to cross the antimeridian
WORLD = np.array([180.0, 90.0])


def cut_long_edges(data: Dataset, guesses: bool, request: Request) -> None:
    """Take edges over 180° wide the short way; with `guesses`, only in features that plainly do."""
    assert data.geometry is not None
    shapes, half = data.geometry, half_turn(data.crs)
    boxes = shapely.bounds(shapes)
    wide = (boxes[:, 2] - boxes[:, 0] > half) & ~impossible_sides(boxes, half).any(axis=1)
    wide[wide] = ~parts.not_finite(shapes[wide])
    wide[wide] = antimeridian.has_long_edge(shapes[wide], half)
    crossing = wide.copy()
    if guesses:
        crossing[wide] = _has_jump(shapes[wide], half)
        request.note(
            "cut {features} whose longitudes jump the antimeridian. If they do span the map, give "
            "--antimeridian as_drawn",
            data.positions(crossing),
        )
        request.note(
            "an edge over 180° wide was left as drawn in {features}. If it crosses the "
            "antimeridian, give --antimeridian cross",
            data.positions(wide & ~crossing),
        )
    if crossing.any():
        data.redraw(shapes := shapes.copy())
        for row in np.flatnonzero(crossing):
            shapes[row] = shapely.orient_polygons(
                antimeridian.split_at_antimeridian(shapes[row], half)
            )


def _has_jump(shapes: Geometries, half: float) -> Mask:
    xy, edge, owner = parts.shapely_edges(shapes)
    width = np.abs(xy[edge + 1, 0] - xy[edge, 0]) * 180 / half
    jumps = (width >= JUMP) & (np.abs(width - 360) > 1e-3)  # and not along the map's border
    return marked(owner[jumps], len(shapes))


def bring_onto_the_map(data: Dataset) -> None:
    """Cut lon/lat at ±180°, and trim the hair by which world maps pass the poles."""
    assert data.geometry is not None
    shapes, boxes = data.geometry.copy(), shapely.bounds(data.geometry)
    for row in np.flatnonzero(impossible_sides(boxes).any(axis=1)):
        raise CRSError(f"{data.feature(row)} has {why_impossible(boxes[row])}. Fix it, or {SKIP}")
    if (beyond := antimeridian.reaches_past(boxes, 180)).any():
        shapes[beyond] = wrap_geometries(shapes[beyond], 180)
    over = (np.abs(shapely.bounds(shapes)) > np.tile(WORLD, 2)).any(axis=1)
    vertices = vertices_of(shapes[over])
    vertices[:, :2] = vertices[:, :2].clip(-WORLD, WORLD)
    trimmed = with_vertices(shapes[over], vertices)
    shapes[over] = repaired(trimmed, shapely.is_valid(shapes[over]))
    data.redraw(shapes)
