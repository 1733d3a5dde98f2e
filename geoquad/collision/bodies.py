"""A world's bodies as flat arrays, a row each, and how they are put in their places.

    places   row -> (x, y, radius, cosine and sine of the angle, x and y when the frame began)
    spans    row -> (first vertex, vertices, first edge box, traits, frame of its last move)
    drawn    every vertex, about its body's own origin
    xy       the same, in its place

A circle has no vertices. An edge is known by its first vertex, and a body's edge boxes are a
`hierarchy`, in which a path's last vertex has a box that meets nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from geoquad._arrays import Box, Floats, Ints, Mask, offsets
from geoquad._jit import helper, kernel
from geoquad.geometry.hierarchy import box_at, enclose, fill_blocks, next_meeting, rows_for
from geoquad.geometry.orientation import Point

X, Y, RADIUS, COSINE, SINE, START_X, START_Y = range(7)
FIRST, COUNT, FIRST_BOX, TRAITS, MOVED = range(5)
FILLED, CONVEX, SEVERAL_PATHS = 1, 2, 4  # bits of TRAITS
QUARTER = 2.5e-16  # a sine or cosine this small is of a quarter turn, as in `shapely.affinity`
HAIR = 1 + 2.0**-50  # a circle's box is this much wider, so that rounding hides no touch


class Bodies(NamedTuple):
    places: Floats
    spans: Ints
    boxes: Floats
    drawn: Floats
    xy: Floats
    is_edge: Mask
    edge_boxes: Floats


def box_rows(counts: Ints) -> Ints:
    """The rows of edge boxes that bodies with these many vertices take."""
    return np.where(counts > 16, rows_for(counts), counts)  # type: ignore[arg-type]


def new_bodies(radii: Floats, counts: Ints, traits: Ints, drawn: Floats, is_edge: Mask) -> Bodies:
    """Bodies that are yet to be placed."""
    places, spans = np.zeros((len(radii), 7)), np.zeros((len(radii), 5), np.int64)
    places[:, RADIUS], places[:, COSINE] = radii, 1
    first_box = offsets(box_rows(counts))
    spans[:, FIRST], spans[:, COUNT] = offsets(counts)[:-1], counts
    spans[:, FIRST_BOX], spans[:, TRAITS], spans[:, MOVED] = first_box[:-1], traits, -1
    boxes, edge_boxes = np.empty((len(radii), 4)), np.empty((first_box[-1], 4))
    return Bodies(places, spans, boxes, drawn, np.empty_like(drawn), is_edge, edge_boxes)


def circles(radii: Floats) -> Bodies:
    none = np.zeros(len(radii), np.int64)
    return new_bodies(radii, none, none + (FILLED | CONVEX), np.empty((0, 2)), np.empty(0, bool))


@kernel
def place(bodies: Bodies, rows: Ints, positions: Floats, angles: Floats, frame: int) -> None:
    """Move bodies. With no `angles`, they keep their own."""
    places, spans, boxes, drawn, xy, is_edge, edge_boxes = bodies
    for k in range(len(rows)):
        row, x, y = rows[k], positions[k, 0], positions[k, 1]
        if spans[row, MOVED] != frame:
            places[row, START_X], places[row, START_Y] = places[row, X], places[row, Y]
            spans[row, MOVED] = frame
        places[row, X], places[row, Y] = x, y
        first, count, base = spans[row, FIRST], spans[row, COUNT], spans[row, FIRST_BOX]
        if count == 0:
            reach = places[row, RADIUS] * HAIR
            boxes[row, 0], boxes[row, 1] = x - reach, y - reach
            boxes[row, 2], boxes[row, 3] = x + reach, y + reach
            continue
        if len(angles):
            cosine, sine = math.cos(angles[k]), math.sin(angles[k])
            places[row, COSINE] = cosine if abs(cosine) >= QUARTER else 0.0
            places[row, SINE] = sine if abs(sine) >= QUARTER else 0.0
        cosine, sine = places[row, COSINE], places[row, SINE]
        for i in range(first, first + count):
            xy[i, 0] = cosine * drawn[i, 0] - sine * drawn[i, 1] + x
            xy[i, 1] = sine * drawn[i, 0] + cosine * drawn[i, 1] + y
        for i in range(first, first + count):
            for axis in range(2):
                edge = base + i - first
                edge_boxes[edge, axis], edge_boxes[edge, axis + 2] = np.inf, -np.inf
                if is_edge[i]:
                    edge_boxes[edge, axis] = min(xy[i, axis], xy[i + 1, axis])
                    edge_boxes[edge, axis + 2] = max(xy[i, axis], xy[i + 1, axis])
        enclose(boxes, row, edge_boxes, base, base + count)
        if count > 16:
            fill_blocks(edge_boxes[base:], count)


@helper
def is_circle(bodies: Bodies, row: int) -> bool:
    return bodies.spans[row, COUNT] == 0


@helper
def end_of(bodies: Bodies, row: int) -> int:
    return bodies.spans[row, FIRST] + bodies.spans[row, COUNT]


@helper
def next_edge(bodies: Bodies, row: int, edge: int, box: Box) -> int:
    """A body's first edge from `edge` on whose box meets `box`; at least `end_of` if none does."""
    first, count = bodies.spans[row, FIRST], bodies.spans[row, COUNT]
    boxes = bodies.edge_boxes[bodies.spans[row, FIRST_BOX] :]
    return first + next_meeting(boxes, count, edge - first, count, box)


@helper
def shifted(points: Floats, i: int, by: Point) -> Point:
    """A vertex, or a body's position."""
    return points[i, 0] + by[0], points[i, 1] + by[1]


@helper
def shifted_box(boxes: Floats, i: int, by: Point) -> Box:
    x0, y0, x1, y1 = box_at(boxes, i, 0.0)
    return x0 + by[0], y0 + by[1], x1 + by[0], y1 + by[1]


@helper
def box_around(p: Point, q: Point, margin: float) -> Box:
    x0, y0, x1, y1 = min(p[0], q[0]), min(p[1], q[1]), max(p[0], q[0]), max(p[1], q[1])
    return x0 - margin, y0 - margin, x1 + margin, y1 + margin


@helper
def motion_of(bodies: Bodies, row: int, frame: int) -> Point:
    """How far a body has moved in this frame."""
    if bodies.spans[row, MOVED] != frame:
        return 0.0, 0.0
    places = bodies.places
    return places[row, X] - places[row, START_X], places[row, Y] - places[row, START_Y]


@helper
def minus(p: Point, q: Point) -> Point:
    return p[0] - q[0], p[1] - q[1]


@helper
def times(p: Point, factor: float) -> Point:
    return p[0] * factor, p[1] * factor


@helper
def dot(p: Point, q: Point) -> float:
    return p[0] * q[0] + p[1] * q[1]


@helper
def cross(p: Point, q: Point) -> float:
    return p[0] * q[1] - p[1] * q[0]
