"""Seeded random layers, each hard in its own way."""

import geopandas as gpd
import numpy as np
import shapely


def _valid(geometries):
    fixed = shapely.make_valid(np.array(geometries), method="structure", keep_collapsed=False)
    return list(fixed[~shapely.is_empty(fixed)])


def blob(rng, vertices, centre, radius, rough=0.6):
    angle = np.sort(rng.random(vertices)) * 2 * np.pi
    reach = radius * (1 - rough * rng.random(vertices))
    return shapely.Polygon(np.c_[np.cos(angle), np.sin(angle)] * reach[:, None] + centre)


def blobs(rng, n=14):
    """In general position, with holes and islands."""
    shapes = []
    for _ in range(n):
        some = _valid([blob(rng, rng.integers(3, 90), rng.random(2) * 12, r) for r in (6, 1.5, 1)])
        shape = some[0] if rng.random() < 0.4 else shapely.symmetric_difference(some[0], some[-1])
        shapes.append(shapely.difference(shape, some[1]) if rng.random() < 0.4 else shape)
    return _valid(shapes + _valid([blob(rng, 5, rng.random(2) * 12, 0.5) for _ in range(n // 2)]))


def tiles(rng, n=14):
    """Unions of one mesh's triangles: shared edges and vertices, holes, rings that touch."""
    points = shapely.multipoints(np.random.default_rng(0).integers(0, 4096, (30, 2)) / 256)
    mesh = shapely.get_parts(shapely.delaunay_triangles(points))
    shares = rng.choice([0.05, 0.3, 0.6, 0.9], n)
    return _valid([shapely.union_all(mesh[rng.random(len(mesh)) < share]) for share in shares])


def pinned(rng, n=14):
    """Stars through a few common points: shared vertices, and crossings besides."""
    points = np.random.default_rng(0).random((14, 2)) * 12
    shapes = []
    for _ in range(n):
        ring = points[rng.choice(len(points), rng.integers(3, 9), replace=False)]
        offset = ring - ring.mean(axis=0)
        shapes.append(shapely.Polygon(ring[np.argsort(np.arctan2(*offset.T))]))
    return [shape for shape in shapes if shape.is_valid]


def blocks(rng, n=14):
    """On a coarse grid: T-junctions, collinear edges, duplicates."""

    def block():
        corner = rng.integers(0, 7, 2)
        return shapely.box(*corner, *(corner + rng.integers(1, 5, 2)))

    operations = shapely.union, shapely.difference, lambda a, b: a
    shapes = _valid([operations[rng.integers(3)](block(), block()) for _ in range(n)])
    return [*shapes, shapely.reverse(shapes[0])]


def spikes(rng, n=14):
    """Long needles, a thousandth wide."""
    start, end = rng.random((2, n, 2)) * 12
    needles = shapely.polygons(np.stack([start, end, end + rng.normal(0, 1e-3, (n, 2))], axis=1))
    return [*needles, *blobs(rng, 4)]


def jittered(rng, n=8):
    """Turned blocks or tiles, each shaken by about as much as the allowance for noise."""
    shake, angle = 10.0 ** rng.integers(-15, -10), rng.random() * 6
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def moved(xy):
        return xy @ turn + shake * np.sin(xy @ [[17, 5], [3, 29]] + rng.random(2) * 100)

    return _valid(
        [shapely.transform(shape, moved) for shape in rng.choice([blocks, tiles])(rng, n)]
    )


def turned(geometries, angle, shift=(0, 0)):
    """So that edges which ran along each other only all but do."""
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return shapely.transform(geometries, lambda xy: xy @ turn + shift)


def rectangles(rng, n=14, side=8):
    """On a grid, some of them frames round a hole."""
    corners = rng.integers(0, side - 1, (n, 2))
    ends = np.minimum(corners + rng.integers(1, 6, (n, 2)), side)
    holes = shapely.box(*(corners + 1).T, *(ends - 1).T)
    holes[(ends - corners).min(axis=1) < 3] = shapely.Polygon()
    return shapely.difference(shapely.box(*corners.T, *ends.T), holes)


def raster(rng, side=8, classes=3):
    """The patches of a random raster, with vertices only at their corners, as GDAL draws them."""
    x, y = np.mgrid[:side, :side].reshape(2, -1)
    cells, values = shapely.box(x, y, x + 1, y + 1), rng.integers(0, classes + 1, side * side)
    patches = [shapely.union_all(cells[values == value]) for value in range(classes)]
    return shapely.simplify(shapely.get_parts(patches), 0)


def hexagons(side=8):
    """Each drawn round its own centre, so that neighbours' corners differ by rounding."""
    column, row = np.mgrid[:side, :side].reshape(2, -1, 1)
    angle, radius = np.arange(6) * np.pi / 3, 3**-0.5
    x = radius * (1.5 * column + np.cos(angle))
    y = row + column % 2 / 2 + radius * np.sin(angle)
    return shapely.polygons(np.stack([x, y], axis=2))


def wavy_cells(rng, side):
    """A coverage of squares whose borders have many small bends."""
    x, y = np.mgrid[:side, :side].reshape(2, -1)
    cells, phase = shapely.segmentize(shapely.box(x, y, x + 1, y + 1), 1 / 32), rng.random(2)
    waves = np.array([[11, 3], [2, 17]])
    return shapely.transform(cells, lambda xy: xy + np.sin(xy @ waves + phase)[:, ::-1] / 30)


def everything(rng, n=6):
    """Points, lines and polygons on one grid."""

    def walk():
        steps = np.array([[1, 0], [0, 1], [1, 1], [-1, 0], [0, -1]])[rng.integers(0, 5, 4)]
        return shapely.LineString(rng.integers(0, 8, 2) + np.cumsum(steps, axis=0))

    return [
        *blocks(rng, n),
        *(walk() for _ in range(n)),
        *(shapely.MultiLineString([walk(), walk()]) for _ in range(2)),
        *shapely.points(rng.integers(0, 16, (n, 2)) / 2),
        *shapely.multipoints(rng.integers(2, 6, (3, 3, 2))),
    ]


def archipelago(rng, side=10):
    """One multipolygon of many islands, some with a lake, in no order."""
    corners = rng.permutation(np.mgrid[:side, :side].reshape(2, -1).T) * 12 / side
    islands = _valid([blob(rng, 9, corner, 5 / side, 0.3) for corner in corners])
    lakes = shapely.buffer(shapely.point_on_surface(islands), 0.5 / side, quad_segs=1)
    parts = np.where(rng.random(len(islands)) < 0.3, shapely.difference(islands, lakes), islands)
    return shapely.multipolygons(shapely.get_parts(parts))


def areas(rng):
    """Polygons of every kind and size: a pile, coasts, an archipelago and its sea."""
    coasts = [blob(rng, 700, rng.random(2) * 12, 5, 0.1) for _ in range(2)]
    islands = archipelago(rng)
    sea = shapely.box(-1, -1, 13, 13).difference(archipelago(rng))
    pile = [blob(rng, 12, 3 + rng.random(2), 2, 0.2) for _ in range(15)]
    return list(
        rng.permutation(_valid([*blobs(rng, 4), *blocks(rng, 5), *coasts, islands, sea, *pile]))
    )


def lines(rng):
    """On a grid and off it, short and long, crossing themselves, closed, and in many parts."""

    def walk(steps, stride):
        return shapely.LineString(rng.random(2) * 12 + rng.normal(0, stride, (steps, 2)).cumsum(0))

    on_grid = [shape for shape in everything(rng) if "Line" in shape.geom_type]
    borders = [shape.boundary for shape in blocks(rng, 2)]
    dashes = shapely.MultiLineString([walk(2, 0.5) for _ in range(70)])
    return [*on_grid, *borders, dashes, walk(300, 0.3), *(walk(8, 1) for _ in range(8))]


def points(rng):
    return list(
        shapely.points(np.vstack([rng.random((70, 2)) * 12, rng.integers(0, 16, (30, 2)) / 2]))
    )


def multipoints(rng):
    return [
        *shapely.multipoints(rng.integers(0, 16, (6, 4, 2)) / 2),
        *shapely.multipoints(rng.random((6, 5, 2)) * 12),
    ]


POLYGONS = blobs, tiles, pinned, blocks, spikes


def layer(kind, seed, offset=0.0):
    return gpd.GeoSeries(kind(np.random.default_rng(seed))).translate(offset, -offset)
