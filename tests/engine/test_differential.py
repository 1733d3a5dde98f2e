"""Every call against something independent.

First on every pair of geometry types, in every kind of CRS, against brute force. Then on the layers
that GEOS gets wrong, which are made of the cells of a lattice, so that counting gives the answer.
"""

import itertools

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely

import geoquad
from geoquad.geometry import validity
from tests import oracle, shapes
from tests.oracle import assert_rows, brute_force, by_strips, passes, quietly

# Each CRS with an origin and a unit. The units are powers of two, so what is on a grid stays on it.
PLACES = {
    "none": (None, (0, 0), 1),
    "lonlat": (4326, (-71, 42), 2**-13),
    "utm": (32719, (400_000, 9_900_000), 8),
    "feet": (2263, (1_000_000, 200_000), 32),
    "mercator": (3857, (15_000_000, -4_000_000), 16),
}
KINDS = shapes.points, shapes.multipoints, shapes.lines, shapes.areas


class Place:
    def __init__(self, name):
        code, self.origin, self.unit = PLACES[name]
        self.seed, self.crs = list(PLACES).index(name), code and pyproj.CRS(code)
        self.on_globe = name in ("lonlat", "mercator")
        self.metres = 1200 / 3937 if name == "feet" else 1
        if self.on_globe:  # a map that is true around the origin
            lon, lat = pyproj.Transformer.from_crs(code, 4326, always_xy=True).transform(
                *self.origin
            )
            local = f"+proj=laea +lon_0={lon} +lat_0={lat} +datum=WGS84"
            self.local = pyproj.Transformer.from_crs(code, local, always_xy=True).transform

    def layer(self, kind, side):
        drawn = np.array(kind(np.random.default_rng([self.seed, side])))
        placed = shapely.transform(drawn, lambda xy: xy * self.unit + self.origin)
        return gpd.GeoDataFrame({"n": np.arange(len(placed)) + 1}, geometry=placed, crs=self.crs)

    def in_metres(self, geometries):
        if not self.on_globe:
            return shapely.transform(geometries, lambda xy: xy * self.metres)
        dense = shapely.segmentize(shapely.make_valid(geometries), self.unit / 2)
        return shapely.transform(dense, self.local, interleaved=False)

    def measure(self, size, body):
        true = self.in_metres(body)
        return true.area or true.length

    def area(self, geometries):
        return shapely.area(self.in_metres(np.asarray(geometries)))


@pytest.fixture(params=PLACES)
def place(request, monkeypatch):
    monkeypatch.setattr(validity, "WORTH_PROVING", 0)
    return Place(request.param)


def close(expected):
    return pytest.approx(np.asarray(expected, float), rel=2e-5, abs=1e-5)


def union(geometries):
    return shapely.union_all(np.asarray(geometries))


every_pair = pytest.mark.parametrize(("left", "right"), [*itertools.product(KINDS, KINDS)])


@every_pair
@pytest.mark.slow
def test_overlaps(place, left, right):
    a, b = place.layer(left, 0), place.layer(right, 1)
    b = None if left is right and place.seed % 2 else b
    expected = brute_force(a.geometry, None if b is None else b.geometry, True, place.measure)
    assert_rows(geoquad.overlaps(a, b, touching=True), expected, 2e-5, 1e-7 * place.unit)
    inner = [row for row in expected if row["relation"] != "touches"]
    table = geoquad.overlaps(a, b, geometry=False)
    assert table.relation.tolist() == [row["relation"] for row in inner]
    assert table.left_share.to_numpy() == close([row["left_share"] for row in inner])


@every_pair
@pytest.mark.slow
def test_near(place, left, right):
    a, b = place.layer(left, 0), place.layer(right, 1)
    alone = left is right and place.seed % 2
    one, other = (place.in_metres(x.geometry.to_numpy()) for x in (a, a if alone else b))
    matrix, limit = (
        shapely.distance(one[:, None], other),
        1.1 * np.ptp(shapely.total_bounds(one)[::2]) / 12,
    )
    if alone:
        np.fill_diagonal(matrix, np.inf)
    for distance, k in (limit, None), (None, 1), (limit, 3):
        table = geoquad.near(a, None if alone else b, distance=distance, k=k)
        assert table["distance"].to_numpy() == pytest.approx(
            matrix[table.left_id, table.right_id], abs=1e-4
        )
        assert shapely.length(place.in_metres(table.geometry.to_numpy())) == pytest.approx(
            table["distance"], abs=1e-4
        )
        rows = np.sort(np.where(np.tri(len(a)), np.inf, matrix) if alone and not k else matrix)[
            :, :k
        ]
        i, j = np.nonzero(rows <= (distance or np.inf))
        found = table.sort_values(["left_id", "distance"])
        assert found.left_id.tolist() == i.tolist() != []
        assert found["distance"].to_numpy() == pytest.approx(rows[i, j], abs=1e-4)


@pytest.mark.parametrize(("left", "right"), [*itertools.product(KINDS[::2] + KINDS[3:], repeat=2)])
@pytest.mark.slow
def test_overlay(place, left, right):
    a, b = place.layer(left, 0)[:22], place.layer(right, 1)[:22]
    for how in "intersection", "difference":
        ours, theirs = (
            call(a, b, how, keep_geom_type=False) for call in (geoquad.overlay, gpd.overlay)
        )
        assert ours.drop(columns="geometry").to_dict() == theirs.drop(columns="geometry").to_dict()
        got, expected = (x.geometry.to_numpy() for x in (ours, theirs))
        assert shapely.area(got) / place.unit**2 == close(shapely.area(expected) / place.unit**2)
        assert shapely.length(got) / place.unit == close(shapely.length(expected) / place.unit)


@pytest.mark.parametrize("kind", KINDS[2:])
@pytest.mark.parametrize("by", [None, "kind"])
@pytest.mark.slow
def test_coverage(place, kind, by):
    zones, cover = place.layer(kind, 0), place.layer(shapes.areas, 1)
    cover = cover[shapely.area(cover.geometry.to_numpy()) < 100 * place.unit**2]
    cover = cover.assign(kind=(cover.n % 9 > 0) if by else True)
    table = geoquad.coverage(zones, cover, by=by)
    for name, some in cover.groupby("kind"):
        ground = union(some.geometry)
        cut = passes if kind is shapes.lines else shapely.intersection
        inside = place.in_metres(np.array([cut(zone, ground) for zone in zones.geometry]))
        size, column = (
            (shapely.length, "covered_length")
            if kind is shapes.lines
            else (shapely.area, "covered_area")
        )
        rows = table[table.kind.isin([name])] if by else table
        assert rows[column].reindex(zones.index, fill_value=0).to_numpy() == close(size(inside))


@pytest.mark.slow
def test_apportion(place):
    source, target = place.layer(shapes.areas, 0), place.layer(shapes.areas, 1)
    a, b = source.geometry.to_numpy(), target.geometry.to_numpy()
    shared = place.area(shapely.intersection(a[:, None], b))
    inside = place.area(shapely.intersection(a, union(b))) / place.area(a)
    table = quietly(
        geoquad.apportion, source.assign(rate=source.n), target, extensive="n", intensive="rate"
    )
    assert table.n.to_numpy() == close((source.n * inside / shared.sum(axis=1)) @ shared)
    assert table.rate.to_numpy() == close(source.n @ shared / shared.sum(axis=0))


def test_resolve(place):
    layer = place.layer(shapes.areas, 0)
    result, given = quietly(geoquad.resolve, layer, priority="smaller"), layer.geometry.to_numpy()
    sizes = place.area(given).round(1 if place.crs else 9)
    order = np.argsort(sizes, kind="stable")
    rest = [given[k].difference(union(given[order[:n]])) for n, k in enumerate(order)]
    assert place.area(result.geometry)[order] == close(place.area(rest))
    assert (result.removed_area + place.area(result.geometry)).to_numpy() == close(
        place.area(given)
    )
    assert len(geoquad.overlaps(result, invalid="raise")) == 0


def test_flatten(place):
    layer = place.layer(shapes.areas, 0)
    pieces, given = geoquad.flatten(layer), layer.geometry.to_numpy()
    assert pieces["area"].sum() == close(place.area(union(given)))
    assert pieces.explode("ids")[["ids", "area"]].groupby("ids").sum()["area"].to_numpy() == close(
        place.area(given)
    )
    probes = shapely.point_on_surface(pieces.geometry.to_numpy())[:, None]
    assert pieces.ids.tolist() == [
        tuple(np.flatnonzero(row)) for row in shapely.contains(given, probes)
    ]


@pytest.mark.slow
def test_check(place):
    layer = place.layer(shapes.areas, 0)
    layer = layer[shapely.area(layer.geometry.to_numpy()) < 100 * place.unit**2].reset_index()
    faults, given = geoquad.check(layer, sliver_width=0), layer.geometry.to_numpy()
    rows = faults[faults.problem != "gap"].sort_values(["left_id", "right_id"])
    assert rows["area"].to_numpy() == close(
        [x["overlap_area"] for x in brute_force(given, measure=place.measure)]
    )
    ground, borders = union(given), shapely.buffer(shapely.boundary(given), place.unit * 1e-7)
    holes = shapely.get_parts(ground.envelope.buffer(place.unit).difference(ground))
    gaps = [
        x
        for x in holes
        if ground.envelope.covers(x) and not shapely.covers(borders, x.exterior).any()
    ]
    assert np.sort(faults["area"][faults.problem == "gap"]) == close(np.sort(place.area(gaps)))


def test_encounters(place):
    """Two objects that go steadily between samples, against their places at many times."""
    layer = place.layer(shapes.points, 0)[:40].assign(ship=np.arange(40) % 2, t=np.arange(40) // 2)
    xy, times = (
        shapely.get_coordinates(place.in_metres(layer.geometry.to_numpy())),
        np.linspace(0, 19, 190_001),
    )
    x, y = (np.interp(times, range(20), xy[::2, k] - xy[1::2, k]) for k in (0, 1))
    limit = np.median(np.hypot(x, y))
    changes = times[
        np.flatnonzero(np.diff(np.hypot(x, y) <= limit, prepend=False, append=False)).clip(
            max=190_000
        )
    ]
    table = geoquad.encounters(layer, id="ship", time="t", distance=limit)
    assert table[["start", "end"]].to_numpy().ravel() == pytest.approx(changes, abs=1e-3)


def test_lines_within_a_tolerance(place):
    a, b = place.layer(shapes.lines, 0), place.layer(shapes.lines, 1)
    one, other = (place.in_metres(x.geometry.to_numpy()) for x in (a, b))
    tolerance = np.ptp(shapely.total_bounds(one)[::2]) / 97
    there = oracle.spans_alongside(one, other, tolerance)
    back = oracle.spans_alongside(other, one, tolerance)
    own = there.groupby(["left", "right"]).length.agg(["sum", "max"])
    theirs = back.groupby(["right", "left"]).length.agg(["sum", "max"]).reindex(own.index)
    expected = own[np.minimum(own["max"], theirs["max"]) > 2 * tolerance]

    table = geoquad.overlaps(a, b, tolerance=tolerance)
    assert [*zip(table.left_id, table.right_id, strict=True)] == expected.index.tolist() != []
    lengths = pytest.approx(expected["sum"].to_numpy(), abs=tolerance / 200)
    assert table.overlap_length.to_numpy() == lengths
    assert shapely.length(place.in_metres(table.geometry.to_numpy())) == lengths
    assert (table.left_share * shapely.length(one)[table.left_id]).to_numpy() == lengths
    assert (table.right_share * shapely.length(other)[table.right_id]).to_numpy() == pytest.approx(
        theirs["sum"][expected.index].to_numpy(), abs=tolerance / 200
    )

    covered = oracle.merged_spans(there, ["left"]).groupby("left").length.sum()
    assert geoquad.coverage(a, b, tolerance=tolerance).covered_length.to_numpy() == pytest.approx(
        covered.reindex(a.index, fill_value=0).to_numpy(), abs=tolerance / 200
    )


def test_along(place):
    routes, zones = place.layer(shapes.lines, 0), place.layer(shapes.blobs, 1)
    stops = place.layer(shapes.points, 1)[:70]
    lines, polygons, points = (
        place.in_metres(x.geometry.to_numpy()) for x in (routes, zones, stops)
    )
    expected = oracle.spans_inside(lines, polygons).sort_values(["left", "right", "start"])
    table = geoquad.along(routes, zones)
    assert table.equals(table.sort_values(["left_id", "from_distance"], kind="stable"))
    table = table.sort_values(["left_id", "right_id"], kind="stable")
    assert table[["left_id", "right_id", "from_distance", "to_distance"]].to_numpy() == (
        pytest.approx(expected[["left", "right", "start", "stop"]].to_numpy(), abs=1e-3)
    )
    drawn = shapely.length(place.in_metres(table.geometry.to_numpy()))
    assert drawn == pytest.approx(expected.length.to_numpy(), abs=1e-3)

    limit = np.ptp(shapely.total_bounds(lines)[::2]) / 20
    far = shapely.distance(lines[:, None], points)
    table = geoquad.along(routes, stops, distance=limit).sort_values(["left_id", "right_id"])
    i, j = np.nonzero(far <= limit)
    assert (table.left_id.tolist(), table.right_id.tolist()) == (i.tolist(), j.tolist())
    places = place.in_metres(table.geometry.to_numpy())
    assert shapely.distance(places, points[j]) == pytest.approx(far[i, j], abs=1e-3)
    # Where one part ends and the next begins, a distance stands for two places.
    reached = [
        shapely.line_interpolate_point(lines[i], (table.from_distance + x).clip(0))
        for x in (-2e-3, 2e-3)
    ]
    assert shapely.distance(reached, places).min(axis=0).max() < 4e-3


@pytest.mark.parametrize(
    "style",
    [{"cap_style": "flat", "join_style": "mitre"}, {"cap_style": "square"}, {"single_sided": True}],
    ids=str,
)
def test_buffer_in_a_style(place, style):
    """Lines that bend gently have buffers that GEOS draws rightly."""

    def bending(rng):
        steps = np.exp(1j * (rng.random((9, 1)) * 7 + rng.uniform(-1, 1, (9, 4)).cumsum(axis=1)))
        return shapely.linestrings((3 * steps).cumsum(axis=1)[..., None].view(float))

    layer = place.layer(bending, 0)
    lines = shapely.simplify(place.in_metres(layer.geometry.to_numpy()), 1e-3)
    layer["far"] = shapely.length(lines) / 20 * np.where("single_sided" in style, [1, -1, 1] * 3, 1)
    got = place.in_metres(geoquad.buffer(layer, "far", **style).geometry.to_numpy())
    expected = shapely.buffer(lines, layer.far.to_numpy(), quad_segs=16, **style)
    assert (shapely.hausdorff_distance(got, expected) < 3e-3 * abs(layer.far)).all()


def test_max_speed(place):
    """Against the rule, one sample at a time."""
    layer = place.layer(shapes.points, 0).assign(ship=7, t=np.arange(100))
    xy = shapely.get_coordinates(place.in_metres(layer.geometry.to_numpy())) @ [1, 1j]
    limit = 1.001 * np.quantile(abs(np.diff(xy)), 0.6)

    def fast(i, j):
        return abs(xy[i] - xy[j]) > limit * abs(i - j)

    sound = [k for k in range(100) if k in (0, 99) or not (fast(k - 1, k) and fast(k, k + 1))]
    kept = [
        k
        for k in range(100)
        if not fast(max(x for x in sound if x <= k), k)
        and not fast(k, min(x for x in sound if x >= k))
    ]
    legs = [(i, j) for i, j in itertools.pairwise(kept) if not fast(i, j)]
    with pytest.warns(geoquad.GeoquadWarning, match=f"dropped {100 - len(kept)} samples"):
        table = geoquad.tracks(layer, id="ship", time="t", max_speed=limit)
    assert table.start.tolist() == sorted(set(kept) - {j for _, j in legs})
    assert table.track_length.sum() == close(sum(abs(xy[i] - xy[j]) for i, j in legs))


def test_simplify(place, tmp_path):
    """In true metres, Shapely keeps the same vertices."""
    layer = place.layer(lambda rng: shapes.wavy_cells(rng, 4), 0)
    given = layer.geometry.to_numpy()
    true = shapely.transform(given, place.local, interleaved=False) if place.on_globe else None
    true = place.in_metres(given) if true is None else true
    distance = shapely.area(true).mean() ** 0.5 / 12
    geoquad.write(layer, tmp_path / "a.parquet")
    quietly(geoquad.convert, tmp_path / "a.parquet", tmp_path / "b.parquet", simplify=distance)
    got, expected = (
        gpd.read_parquet(tmp_path / "b.parquet"),
        shapely.coverage_simplify(true, distance),
    )
    assert got.is_valid_coverage() and got.is_valid.all()
    assert got.count_coordinates().tolist() == shapely.get_num_coordinates(expected).tolist()
    assert got.count_coordinates().sum() < layer.count_coordinates().sum() / 2
    assert place.area(got.geometry) == close(shapely.area(expected))


# Areas and distances are true round this map's origin.
TRUE_MAP = "+proj=tmerc +lat_0=48.7 +lon_0=15.3 +x_0=500000 +y_0=5400000 +datum=WGS84"
SCENES = "raster", "reprojected raster", "hexagons", "turned", "turned far off", "own copy"
STEPS = 24


class Scene:
    """Two layers, `a` and `b`; which cells each feature has, `in_a` and `in_b`; and some routes."""

    def __init__(self, name, seed):
        rng, self.name = np.random.default_rng([SCENES.index(name), seed]), name
        self.crs, self.unit, self.origin = TRUE_MAP, 30, (499_900, 5_399_900)
        if name == "turned":  # GEOS errs most near the origin, where rounding is uneven
            self.crs, self.unit, self.origin = None, 3, rng.random(2) * 50
        self.angle = 0 if "raster" in name else rng.random() * 6
        x, y = np.mgrid[:8, :8].reshape(2, -1)
        cells = shapely.box(x, y, x + 1, y + 1)
        if name == "hexagons":
            cells = shapes.hexagons()
            a, b = cells[rng.integers(0, 64, 70)], cells[rng.random(64) < 0.8]
            a[::2] = shapes.turned(shapes.turned(a[::2], 1), -1)
        elif name == "own copy":
            a = b = np.concatenate([shapes.raster(rng, classes=1), shapes.rectangles(rng, 5)])
        else:
            kind = shapes.raster if "raster" in name else shapes.rectangles
            a, b = kind(rng), kind(rng)
        centres = shapely.centroid(cells)
        self.in_a, self.in_b = (shapely.contains(side[:, None], centres) for side in (a, b))
        self.centres, self.cell = self.placed(centres), cells[0].area * self.unit**2
        self.adjacent = np.isclose(shapely.distance(centres[:, None], centres), 1)
        self.inland = self.adjacent.sum(axis=1) == self.adjacent.sum(axis=1).max()

        # Reprojection bends an edge away from a T-junction by up to a millimetre.
        self.bent = name == "reprojected raster"
        self.noise = 1e-3 if self.bent else 1e-7  # of a cell, or of its width
        first, second = (4326, 4326) if self.bent else (None, 3857 if name == "own copy" else None)
        self.true_a, self.true_b = self.placed(a), self.placed(b)
        self.a, self.b = self.frame(self.true_a, first), self.frame(self.true_b, second)

        # From centre to centre: two at random, one out and back, and one round and round.
        self.walks = np.array([self.walk(rng) for _ in range(4)])
        self.walks[2, STEPS // 2 :] = self.walks[2, STEPS // 2 :: -1]
        self.walks[3] = np.resize([9, 17, 25, 26, 27, 19, 11, 10], STEPS + 1)
        self.xy = shapely.get_coordinates(self.centres)[self.walks]
        self.routes = self.frame(shapely.linestrings(self.xy), first)
        self.copied_routes = self.frame(shapely.linestrings(self.xy), second)
        self.samples = self.frame(self.centres[self.walks].ravel(), first)
        self.samples[["bus", "t"]] = np.mgrid[:4, : STEPS + 1].reshape(2, -1).T

    def walk(self, rng):
        cells = [rng.integers(64)]
        for _ in range(STEPS):
            cells.append(rng.choice(np.flatnonzero(self.adjacent[cells[-1]])))
        return cells

    def placed(self, geometries):
        scaled = shapely.transform(geometries, lambda xy: xy * self.unit)
        return shapes.turned(scaled, self.angle, self.origin)

    def frame(self, geometries, crs):
        n = np.arange(len(geometries))
        frame = gpd.GeoDataFrame({"n": n, "kind": n % 3}, geometry=geometries, crs=self.crs)
        return frame.to_crs(crs) if crs else frame

    def on_true_map(self, table):
        return (table.to_crs(self.crs) if self.crs else table).geometry.to_numpy()

    def areas(self, cells):
        return pytest.approx(np.asarray(cells) * self.cell, abs=self.noise * self.cell)

    def lengths(self, steps):
        return pytest.approx(np.asarray(steps) * self.unit, abs=self.noise * self.unit)

    def steps_in(self, cells):
        """For each route and each row of cells. Half of a step is in the cell at either end."""
        held = cells[:, self.walks].astype(float)
        return (held[..., :-1] + held[..., 1:]).sum(axis=2).T / 2

    def assert_made_of(self, table, cells):
        """Each row's geometry is valid, and has just those cells."""
        assert table.is_valid.all()
        got = self.on_true_map(table)
        assert shapely.area(got) == self.areas(cells.sum(axis=1))
        assert (shapely.contains(got[:, None], self.centres) == cells).all()


@pytest.fixture(scope="module", params=itertools.product(SCENES, range(3)), ids=str)
def scene(request):
    return Scene(*request.param)


def common_cells(one, other):
    return one.astype(int) @ other.T


def matrix(table, column, rows, columns):
    """A column of a table of pairs, added up for each pair."""
    sums = np.zeros((len(rows), len(columns)))
    np.add.at(sums, (table.left_id, table.right_id), table[column])
    return sums


def spread(table, rows, cells):
    """The cells that each of a table's rows stands for; all of them where it names no feature."""
    rows = table[rows].to_numpy(float)
    return np.where(np.isnan(rows)[:, None], True, cells[np.nan_to_num(rows).astype(int)])


def test_overlaps_of_cells(scene):
    table, common = geoquad.overlaps(scene.a, scene.b), common_cells(scene.in_a, scene.in_b)
    assert matrix(table, "overlap_area", scene.a, scene.b) == scene.areas(common)
    scene.assert_made_of(table, scene.in_a[table.left_id] & scene.in_b[table.right_id])
    if not scene.bent:
        i, j = np.nonzero(common)
        covers = (common[i, j] == scene.in_b[j].sum(1)) + 2 * (common[i, j] == scene.in_a[i].sum(1))
        assert table.relation.tolist() == [
            ["partial", "contains", "within", "equal"][x] for x in covers
        ]


def test_overlaps_of_routes(scene):
    table = geoquad.overlaps(scene.a, scene.copied_routes)
    steps = scene.steps_in(scene.in_a).T
    assert matrix(table, "overlap_length", scene.a, scene.routes) == scene.lengths(steps)
    assert table.is_valid.all()
    copies = geoquad.overlaps(scene.frame(shapely.linestrings(scene.xy), None), scene.copied_routes)
    assert copies.query("left_id == right_id").relation.tolist() == ["equal"] * 4


def test_coverage_of_cells_and_routes(scene):
    cover = scene.in_b.any(axis=0, keepdims=True)
    table = geoquad.coverage(scene.a, scene.b)
    assert table.covered_area.to_numpy() == scene.areas((scene.in_a & cover).sum(axis=1))
    table = geoquad.coverage(scene.routes, scene.b)
    assert table.covered_length.to_numpy() == scene.lengths(scene.steps_in(cover)[:, 0])
    table = geoquad.coverage(scene.a, scene.b, by="kind", columns=[])
    for kind in range(3):
        got = table.covered_area[table.kind.isin([kind])].reindex(scene.a.index, fill_value=0)
        assert got.to_numpy() == scene.areas((scene.in_a & scene.in_b[kind::3].any(axis=0)).sum(1))


def test_several_covers_of_cells_and_routes(scene):
    covers = {kind: scene.b[kind::3] for kind in range(3)}
    cells = np.array([scene.in_b.any(axis=0), *(scene.in_b[k::3].any(axis=0) for k in covers)])
    common = common_cells(scene.in_a, cells)
    for given in {"cover": covers}, {"cover": scene.b, "by": "kind", "wide": True}:
        table = geoquad.coverage(scene.a, **given)
        assert table.filter(like="covered_area").to_numpy() == scene.areas(common)
        if not scene.bent:
            is_whole = common == scene.in_a.sum(axis=1, keepdims=True)
            assert ((table.filter(like="covered_share") == 1) == is_whole).all(axis=None)
    table = geoquad.coverage(scene.routes, covers)
    assert table.filter(like="covered_length").to_numpy() == scene.lengths(scene.steps_in(cells))


def test_thresholds_of_cells(scene):
    common, people = common_cells(scene.in_a, scene.in_b), scene.in_a.sum(axis=1)
    limits = {"min_area": 1.5 * scene.cell, "min_share": 0.21}
    large = common * ((common > 1.5) & (common > 0.21 * scene.in_b.sum(axis=1)))
    table = geoquad.summarize(scene.a, scene.b, **limits)
    assert table.feature_area.to_numpy() == scene.areas(large.sum(axis=1))
    assert table.feature_count.tolist() == (large > 0).sum(axis=1).tolist()
    large = common * ((common > 1.5) & (common > 0.21 * people[:, None]))
    source, reached = scene.a.assign(people=people), (scene.in_a & scene.in_b.any(axis=0)).sum(1)
    table = quietly(geoquad.apportion, source, scene.b, extensive="people", **limits)
    expected = (reached / large.sum(axis=1).clip(1)) @ large
    assert table.people.to_numpy() == pytest.approx(expected, abs=10 * scene.noise)


def test_summarize_of_cells_and_routes(scene):
    areas = geoquad.summarize(scene.a, scene.b).feature_area.to_numpy()
    assert areas == scene.areas(common_cells(scene.in_a, scene.in_b).sum(axis=1))
    lengths = geoquad.summarize(scene.a, scene.routes).feature_length.to_numpy()
    assert lengths == scene.lengths(scene.steps_in(scene.in_a).sum(axis=0))


def test_apportion_of_cells(scene):
    """With one person to a cell, a target gets as many as it has cells of each source."""
    source, common = (
        scene.a.assign(people=scene.in_a.sum(axis=1)),
        common_cells(scene.in_a, scene.in_b),
    )
    reached = (scene.in_a & scene.in_b.any(axis=0)).sum(axis=1)
    table = quietly(geoquad.apportion, source, scene.b, extensive="people")
    expected = (reached / common.sum(axis=1).clip(1)) @ common
    assert table.people.to_numpy() == pytest.approx(expected, abs=10 * scene.noise)


def test_flatten_of_cells(scene):
    pieces = geoquad.flatten(scene.a, min_area=float(scene.bent))
    cells = shapely.contains(scene.on_true_map(pieces)[:, None], scene.centres)
    scene.assert_made_of(pieces, cells)
    assert (cells.sum(axis=0) == scene.in_a.any(axis=0)).all()
    assert pieces.ids.tolist() == [tuple(np.flatnonzero(scene.in_a[:, x.argmax()])) for x in cells]


def test_check_of_cells(scene):
    faults = geoquad.check(scene.a, sliver_width=0)
    faults = faults[faults["area"] > scene.bent]
    gaps, overlaps = faults[faults.problem == "gap"], faults[faults.problem != "gap"]
    overlaps = overlaps.astype({"left_id": int, "right_id": int})
    found = matrix(overlaps, "area", scene.a, scene.a)
    assert found + found.T == scene.areas(
        common_cells(scene.in_a, scene.in_a) * ~np.eye(len(found), dtype=bool)
    )

    # A gap is bare cells with no way out. Those that lie in one feature's hole may be left out.
    bare = ~scene.in_a.any(axis=0)
    outside = bare & ~scene.inland
    for _ in range(64):
        outside |= bare & scene.adjacent[outside].any(axis=0)
    rings = shapely.polygons(shapely.get_exterior_ring(scene.true_a))
    holed = shapely.contains(rings[:, None], scene.centres).any(axis=0)
    cells = shapely.contains(scene.on_true_map(gaps)[:, None], scene.centres)
    scene.assert_made_of(gaps, cells)
    assert not (cells & ~(bare & ~outside)).any()
    if not scene.bent:  # where a crack may lead out
        assert (cells.any(axis=0) >= bare & ~outside & ~holed).all()


def test_resolve_of_cells(scene):
    result = quietly(geoquad.resolve, scene.a)
    scene.assert_made_of(result, scene.in_a & (scene.in_a.cumsum(axis=0) == 1))
    assert len(geoquad.overlaps(result, invalid="raise")) == 0


def test_clean_of_cells(scene):
    result = quietly(geoquad.clean, scene.a, priority="first")
    scene.assert_made_of(result, scene.in_a & (scene.in_a.cumsum(axis=0) == 1))
    assert result.is_valid_coverage()
    result = quietly(geoquad.clean, scene.a)
    cells = shapely.contains(scene.on_true_map(result)[:, None], scene.centres)
    scene.assert_made_of(result, cells & scene.in_a)
    assert (cells.sum(axis=0) == scene.in_a.any(axis=0)).all() and result.is_valid_coverage()


def test_dissolve_of_cells(scene):
    scene.assert_made_of(geoquad.dissolve(scene.a), scene.in_a.any(axis=0, keepdims=True))
    cells = np.array([scene.in_a[kind::3].any(axis=0) for kind in range(3)])
    scene.assert_made_of(geoquad.dissolve(scene.a, "kind"), cells)
    both = pd.concat([scene.a, scene.b.to_crs(scene.a.crs) if scene.crs else scene.b])
    cells = np.vstack([scene.in_a, scene.in_b]).any(axis=0, keepdims=True)
    scene.assert_made_of(geoquad.dissolve(both), cells)


def test_clip_of_cells_and_routes(scene):
    table, cells = geoquad.clip(scene.a, scene.b), scene.in_a & scene.in_b.any(axis=0)
    assert set(table.n) >= set(np.flatnonzero(cells.any(axis=1)))
    scene.assert_made_of(table, cells[table.n])
    table = geoquad.clip(scene.routes, scene.b)
    kept = shapely.distance(scene.on_true_map(table)[:, None], scene.centres) < scene.unit / 100
    passed = (scene.walks[:, :, None] == np.arange(64)).any(axis=1) & scene.in_b.any(axis=0)
    assert table.is_valid.all() and table.n.tolist() == np.flatnonzero(passed.any(axis=1)).tolist()
    assert (kept == passed[table.n]).all()


def test_overlay_of_cells(scene):
    table = geoquad.overlay(scene.a, scene.b, "union", keep_geom_type=True)
    cells = spread(table, "n_1", scene.in_a) & spread(table, "n_2", scene.in_b)
    cells[table.n_1.isna()] &= ~scene.in_a.any(axis=0)
    cells[table.n_2.isna()] &= ~scene.in_b.any(axis=0)
    scene.assert_made_of(table, cells)
    only_a, only_b = scene.in_a & ~scene.in_b.any(axis=0), scene.in_b & ~scene.in_a.any(axis=0)
    assert cells.sum() == common_cells(scene.in_a, scene.in_b).sum() + only_a.sum() + only_b.sum()


def test_sjoin_of_cells(scene):
    """Whether neighbours touch is left to rounding, as in GeoPandas."""
    table, common = geoquad.sjoin(scene.a, scene.b), common_cells(scene.in_a, scene.in_b)
    joined = np.zeros(common.shape, bool)
    joined[table.n_left, table.n_right] = True
    touch = shapely.dwithin(scene.true_a[:, None], scene.true_b, scene.unit / 100)
    assert (joined >= (common > 0)).all() and (joined <= touch).all()
    table = geoquad.sjoin(scene.a, scene.b, largest=True)
    most = np.zeros(len(common), int)
    most[table.n_left] = common[table.n_left, table.n_right]
    assert (most == common.max(axis=1)).all()


def test_near_and_sjoin_nearest_of_cells_and_routes(scene):
    routes = shapely.linestrings(scene.xy)
    for right, true in (scene.b, scene.true_b), (scene.copied_routes, routes):
        far = shapely.distance(scene.true_a[:, None], true) / scene.unit
        table = geoquad.near(scene.a, right, distance=1.3 * scene.unit)
        assert [table.left_id.tolist(), table.right_id.tolist()] == np.argwhere(
            far <= 1.3
        ).T.tolist()
        assert table["distance"].to_numpy() == scene.lengths(far[far <= 1.3])
        table = geoquad.sjoin_nearest(scene.a, right, distance_col="far")
        assert set(table.n_left) == set(scene.a.n)
        assert table.far.to_numpy() == scene.lengths(far.min(axis=1)[table.n_left])
        assert table.far.to_numpy() == scene.lengths(far[table.n_left, table.n_right])


@pytest.mark.parametrize("share", [-0.3, 0.3, 0.5, 1.2])
def test_buffer_of_cells_and_routes(scene, share):
    """Places at random are in a buffer if they are near enough; half a cell closes gaps exactly."""
    layer = pd.concat([scene.a[:12], scene.routes])
    true, distance = np.r_[scene.true_a[:12], shapely.linestrings(scene.xy)], share * scene.unit
    table = geoquad.buffer(layer, distance)
    assert table.is_valid.all()
    places = scene.placed(shapely.points(np.random.default_rng(0).uniform(-2, 10, (400, 2))))
    outlines = np.where(shapely.area(true) > 0, shapely.boundary(true), true)
    far = shapely.distance(outlines[:, None], places)
    far[shapely.contains(true[:, None], places)] *= -1
    held, sure = (
        shapely.contains(scene.on_true_map(table)[:, None], places),
        abs(far / distance - 1) > 0.02,
    )
    assert (held == (far < distance))[sure].all()
    strips = [by_strips(shape, distance).area for shape in true[-5:]]
    assert shapely.area(scene.on_true_map(table))[-5:] == pytest.approx(strips, rel=5e-3)


def test_compare_of_cells(scene):
    table, common = quietly(geoquad.compare, scene.a, scene.b), common_cells(scene.in_a, scene.in_b)
    assert table.is_valid.all()
    linked = table.dropna(subset=["left_id", "right_id"])
    i, j = linked.left_id.to_numpy(int), linked.right_id.to_numpy(int)
    assert linked.overlap_area.to_numpy() == scene.areas(common[i, j])
    same, unchanged = (scene.in_a[:, None] == scene.in_b).all(axis=2), linked.change == "unchanged"
    assert (same[i, j] == unchanged).all()
    common[i[unchanged]] = common[:, j[unchanged]] = 0
    assert sorted(zip(i[~unchanged], j[~unchanged], strict=True)) == [
        *zip(*np.nonzero(common), strict=True)
    ]


def test_match_of_cells(scene):
    table, common = (
        geoquad.match(scene.a, scene.b, min_iou=0.21),
        common_cells(scene.in_a, scene.in_b),
    )
    iou = common / (scene.in_a.sum(axis=1)[:, None] + scene.in_b.sum(axis=1) - common)
    matched = table[table.status == "matched"]
    i, j = matched.left_id.to_numpy(int), matched.right_id.to_numpy(int)
    assert table.is_valid.all() and len(set(i)) == len(set(j)) == len(matched)
    assert matched.iou.to_numpy() == pytest.approx(iou[i, j], abs=scene.noise)
    # No pair that is left could have been taken before those that were.
    left, right = np.full(len(iou), 0.21), np.full(iou.shape[1], 0.21)
    left[i] = right[j] = iou[i, j]
    assert (iou[i, j] > 0.21).all() and (iou <= np.maximum(left[:, None], right)).all()


def test_tracks_of_routes(scene):
    table = geoquad.tracks(scene.samples, id="bus", time="t")
    steps = np.hypot(*np.diff(scene.xy, axis=1).T).sum(axis=0) / scene.unit
    assert table.is_valid.all() and table.track_length.to_numpy() == scene.lengths(steps)
    assert shapely.length(scene.on_true_map(table)) == scene.lengths([STEPS] * 4)


def test_visits_of_routes(scene):
    table = geoquad.visits(scene.samples, scene.b, id="bus", time="t")
    stays = matrix(table, "duration", scene.walks, scene.b)
    assert stays == pytest.approx(scene.steps_in(scene.in_b), abs=scene.noise)
    inside = np.pad(scene.in_b[:, scene.walks], [(0, 0), (0, 0), (1, 0)]).astype(int)
    entries = (np.diff(inside) > 0).sum(axis=2).T
    assert (matrix(table.assign(one=1), "one", scene.walks, scene.b) == entries).all()
    assert table.is_valid.all()
    assert shapely.length(scene.on_true_map(table)) == scene.lengths(table.duration)


def test_encounters_of_routes(scene):
    table = geoquad.encounters(scene.samples, id="bus", time="t", distance=2.3 * scene.unit)
    times = np.linspace(0, STEPS, 24_001)
    places = np.array([np.interp(times, range(STEPS + 1), xy @ [1, 1j]) for xy in scene.xy])
    together = (abs(places[:, None] - places) <= 2.3 * scene.unit).mean(axis=2) * STEPS
    got = matrix(table.assign(duration=table.end - table.start), "duration", places, places)
    assert got == pytest.approx(np.triu(together, 1), abs=0.02)
