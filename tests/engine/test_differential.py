"""Every question, on every pair of geometry types, in every kind of CRS, against brute force."""

import itertools

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

import geoquad
from geoquad.geometry import validity
from tests import shapes
from tests.oracle import assert_rows, brute_force, quietly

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
        inside = place.in_metres(
            shapely.intersection(zones.geometry.to_numpy(), union(some.geometry))
        )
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
