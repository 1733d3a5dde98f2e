"""A world as Shapely sees it. A body is a shape and a radius; only a point has a radius."""

import numpy as np
import shapely
from shapely import affinity

from geoquad import World

DRAWN = shapely.from_wkt(
    [
        "POLYGON ((-1 -1, 1 -1, 1 1, -1 1, -1 -1))",
        "POLYGON ((0 0, 0 3, 4 0, 0 0))",
        "POLYGON ((0 0, 2 0, 4 0, 4 0, 4 2, 0 2, 0 0))",
        "LINESTRING (0 0, 4 3)",
        "LINESTRING (-2 0, 0 0, 3 0)",
        # The rest are concave.
        "POLYGON ((0 0, 5 0, 5 5, 4 5, 4 1, 1 1, 1 5, 0 5, 0 0))",
        "POLYGON ((-4 -4, 4 -4, 4 4, -4 4, -4 -4), (-3 -3, 3 -3, 3 3, -3 3, -3 -3))",
        "MULTIPOLYGON (((-6 0, -5 0, -5 1, -6 0)), ((3 0, 4 0, 4 1, 3 0)))",
        "LINEARRING (-3 -3, 3 -3, 0 4, -3 -3)",
        "MULTILINESTRING ((-5 0, -5 1), (2 0, 3 0, 3 1))",
    ]
)
CONVEX = 5
TURNS = np.linspace(0, 2 * np.pi, 600, endpoint=False)
# Long enough to have blocks of edges, and blocks of those.
OVAL = shapely.Polygon(np.c_[5 * np.cos(TURNS[::10]), 2 * np.sin(TURNS[::10])])
GEAR = shapely.Polygon(np.c_[np.cos(TURNS), np.sin(TURNS)] * (6 + np.sin(9 * TURNS))[:, None])
ORIGIN = shapely.Point(0, 0)


def placed(shape, position, angle):
    return affinity.translate(affinity.rotate(shape, angle, (0, 0), use_radians=True), *position)


class Scene:
    """Random bodies, in a world and as arrays. `whole` puts them on a grid, so that many touch."""

    def __init__(self, seed, count, whole, corner=0.0, shapes=DRAWN):
        self.rng, self.whole, self.corner = np.random.default_rng(seed), whole, corner
        self.world, self.side = World(), 6 * count**0.5
        self.drawn = self.rng.choice(np.array([*shapes, ORIGIN, ORIGIN, ORIGIN]), count)
        self.radii = np.where(self.drawn == ORIGIN, self.numbers(0, 5, count), 0)
        self.positions = corner + self.numbers(0, self.side, (count, 2))
        self.angles = np.zeros(count)
        for shape, radius, position in zip(self.drawn, self.radii, self.positions, strict=True):
            if shape == ORIGIN:
                self.world.add_circles(position, radius)
            else:
                self.world.add(shape, position)

    def numbers(self, low, high, shape):
        values = self.rng.uniform(low, high, shape)
        return values.round() if self.whole else values

    def move(self, furthest):
        count = len(self.drawn)
        self.positions = self.positions + self.numbers(-furthest, furthest, (count, 2))
        self.angles = self.numbers(0, 4, count) * np.pi / 2
        self.world.move(np.arange(count), self.positions, self.angles)

    def shapes(self, positions=None):
        positions = self.positions if positions is None else positions
        return np.array(list(map(placed, self.drawn, positions, self.angles)))


def meet(a, b, reach):
    """On whole numbers a distance is either just `reach` or far from it."""
    return np.where(reach > 0, shapely.distance(a, b) <= reach + 1e-12, shapely.intersects(a, b))


def swept_over(shape, way):
    """All the ground that a shape passes over, in pieces."""
    outline = shape.boundary if shape.area else shape
    pieces = [shape]
    for path in shapely.get_parts(outline):
        xy = shapely.get_coordinates(path)
        p, q = (xy[:-1], xy[1:]) if len(xy) > 1 else (xy, xy)
        pieces += [*shapely.convex_hull(shapely.multipoints(np.stack([p, q, p + way, q + way], 1)))]
    return np.array(pieces)
