import geopandas as gpd
import numpy as np
import pytest
import shapely

import geoquad
from tests import shapes
from tests.oracle import quietly, series


@pytest.fixture
def simplify(tmp_path):
    def run(geometries, distance):
        frame = gpd.GeoDataFrame(geometry=geometries)
        quietly(geoquad.convert, frame, tmp_path / "out.parquet", simplify=distance, overwrite=True)
        return quietly(geoquad.read, tmp_path / "out.parquet").geometry

    return run


@pytest.mark.parametrize("suffix", ["geojson", "gpkg"])
def test_neighbours_in_other_files_and_batches_keep_their_borders(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("geoquad.io.dataset.STREAM", 3)
    monkeypatch.setattr("geoquad.io.dataset.ARROW_ROWS", 3)
    cells = gpd.GeoSeries(shapes.wavy_cells(np.random.default_rng(0), 4), crs=4326)
    paths = [tmp_path / f"{name}.{suffix}" for name in "abc"]
    cells[::2].to_file(paths[0]), cells[1::2].to_file(paths[1])
    geoquad.convert(paths[:2], paths[2], simplify="10km")
    got = gpd.read_file(paths[2])
    assert len(got) == 16 and got.is_valid_coverage() and not got.union_all().interiors
    assert got.count_coordinates().sum() < cells.count_coordinates().sum() / 3


def test_each_keeps_its_type_and_its_own_z_and_m(simplify):
    given = series(
        "POLYGON ZM ((5 0.01 1 2, 9 0 1 3, 9 9 1 4, 0 9 1 5, 0 0 1 6, 5 0.01 1 2))",
        "MULTIPOLYGON Z (((9 0 7, 18 0 7, 18 9 7, 9 9 7, 9 0 7)))",
        "MULTILINESTRING M ((0 20 1, 5 20.1 2, 9 20 3))",
        "GEOMETRYCOLLECTION (POINT (1 30), LINESTRING (0 40, 5 40.1, 9 40))",
        None,
        "POLYGON EMPTY",
    )
    assert shapely.to_wkt(simplify(given, 1)).tolist()[:4] == [
        "POLYGON ZM ((9 0 1 3, 9 9 1 4, 0 9 1 5, 0 0 1 6, 9 0 1 3))",
        given[1].wkt,
        "MULTILINESTRING M ((0 20 1, 9 20 3))",
        "GEOMETRYCOLLECTION (POINT (1 30), LINESTRING (0 40, 9 40))",
    ]


def test_a_junction_in_the_middle_of_a_road_stays(simplify):
    roads = series("LINESTRING (0 0, 3 0.1, 5 0.2, 9 0)", "LINESTRING (5 0.2, 5.1 4, 5 9)")
    assert simplify(roads, 1).to_wkt().tolist() == [
        "LINESTRING (0 0, 5 0.2, 9 0)",
        "LINESTRING (5 0.2, 5 9)",
    ]


@pytest.mark.parametrize("crs", [4326, 3857])
def test_the_same_shape_loses_the_same_detail_at_the_equator_and_in_the_arctic(simplify, crs):
    disc = shapely.Point(0, 0).buffer(1000, 256)
    discs = [series(disc, crs=f"+proj=laea +lat_0={lat}").to_crs(crs)[0] for lat in (0, 75)]
    low, high = simplify(series(*discs, crs=crs), 20).count_coordinates()
    assert low == pytest.approx(high, rel=0.1) and low < 100


def test_dirty_parcels_stay_valid_and_a_spike_stops_nothing(simplify, real_layer):
    parcels = real_layer("cambridge_parcels_2013").geometry[:4000]
    got = simplify(parcels, 5)
    assert not parcels.is_valid.all() and (got.is_valid.to_numpy() >= parcels.is_valid).all()
    assert got.count_coordinates().sum() < 0.8 * parcels.count_coordinates().sum()


def test_what_cannot_be_done_is_refused(tmp_path, monkeypatch):
    frame, path = gpd.GeoDataFrame(geometry=series((0, 0, 999, 999))), tmp_path / "out.parquet"
    with pytest.raises(geoquad.CRSError, match="cannot have a unit"):
        quietly(geoquad.convert, frame, path, simplify="1m")
    with pytest.raises(geoquad.OptionError, match="0 or more"):
        geoquad.convert(frame, path, simplify=-1)
    monkeypatch.setattr("geoquad._memory.usable_memory", lambda: 3000)
    with pytest.raises(geoquad.TooLargeError, match="--bbox"):
        quietly(geoquad.convert, frame, path, simplify=1)
    assert not path.exists()


def test_a_file_that_cannot_fit_is_refused_at_its_first_batch(tmp_path, monkeypatch):
    """GEOS takes about 4 kB for each of these squares."""
    x, source, seen = np.arange(2000), tmp_path / "in.parquet", []
    squares = gpd.GeoDataFrame(geometry=shapely.box(x, 0, x + 1, 1), crs=32631)
    squares.to_parquet(source, row_group_size=50)
    monkeypatch.setattr("geoquad.io.dataset.ARROW_ROWS", 50)
    monkeypatch.setattr("geoquad._memory.usable_memory", lambda: 3e6)
    monkeypatch.setattr("geoquad.io.conversion.steps._redraw", lambda x, *_: seen.append(x.length))
    with pytest.raises(geoquad.TooLargeError, match=r"in\.parquet"):
        geoquad.convert(source, tmp_path / "out.parquet", simplify=1)
    assert sum(seen) == 50
    geoquad.convert(source, tmp_path / "out.parquet", simplify=1, bbox=(0, 0, 500, 1))


def test_rounding_comes_after_simplifying(tmp_path):
    x = np.arange(0, 100.1, 0.25)
    ramp = shapely.Polygon([*zip(x + 0.1, x / 3, strict=True), (0.1, 40)])
    frame = gpd.GeoDataFrame(geometry=[ramp, shapely.box(0, 90, 0.2, 90.2)], crs=32631)
    with pytest.warns(geoquad.GeoquadWarning, match=r"1 feature \(1\) collapsed"):
        geoquad.convert(frame, tmp_path / "out.parquet", simplify=0.2, precision=0)
    got = gpd.read_parquet(tmp_path / "out.parquet").geometry[0]
    assert got.normalize().wkt == "POLYGON ((0 0, 0 40, 100 33, 0 0))"


def test_no_edge_comes_to_be_over_180_degrees_wide(simplify):
    given = series((-100, 0, 100, 10), "LINESTRING (-175 20, 175 20)", crs=4326).segmentize(5)
    got = simplify(given, 100)
    assert got.geom_equals(given).all() and got.count_coordinates().max() < 10
    assert all(np.abs(np.diff(shapely.get_coordinates(x)[:, 0])).max() <= 180 for x in got)


def test_stacked_copies_are_simplified_alike(simplify):
    disc = shapely.Point(0, 0).buffer(100)
    stacked = simplify(series(disc, disc, disc.reverse()), 20)
    assert stacked.geom_equals(stacked[0]).all() and stacked.count_coordinates()[0] < 20


def overlap_and_gaps(polygons):
    union = shapely.union_all(polygons)
    filled = shapely.union_all(
        shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(union)))
    )
    return shapely.area(polygons).sum() - union.area, filled.area - union.area


@pytest.mark.parametrize(
    "redraw",
    [
        lambda x: shapely.transform(x, lambda xy: xy + np.array([0.03, 0.02])),
        lambda x: x.buffer(0.1, join_style="mitre"),
        lambda x: x.buffer(-0.002, join_style="mitre"),
        lambda x: x.simplify(0.004),
        lambda x: x.segmentize(0.02),
    ],
    ids=["shifted", "grown", "shrunk", "fewer vertices", "more vertices"],
)
def test_a_border_that_is_drawn_twice_gains_no_overlap_and_no_gap(simplify, redraw):
    cells = shapes.wavy_cells(np.random.default_rng(1), 5)
    clean = simplify(cells, 0.1)
    cells[12] = redraw(cells[12])
    got = simplify(cells, 0.1)
    before, after = (np.array(overlap_and_gaps(x)) for x in (cells, got.to_numpy()))
    assert (after <= before + 1e-9).all() and after == pytest.approx(before, rel=0.01, abs=1e-9)
    assert got[:5].geom_equals(clean[:5]).all() and got.drop(12).is_valid_coverage()


def test_the_time_zones_keep_their_overlaps_as_they_are(simplify, real_layer):
    zones = real_layer("ne_time_zones").geometry.cx[10:60, 40:60]
    got = simplify(zones, "10km")
    before, after = (quietly(geoquad.overlaps, x).overlap_area.sum() for x in (zones, got))
    assert after == pytest.approx(before) and before > 0
    assert got.count_coordinates().sum() < 0.6 * zones.count_coordinates().sum()


def test_a_layer_with_no_border_in_common_is_told_to_be_cleaned(tmp_path):
    cells = shapely.buffer(shapes.wavy_cells(np.random.default_rng(1), 4), 0.001, quad_segs=1)
    frame = gpd.GeoDataFrame(geometry=cells, crs=32631)
    with pytest.warns(geoquad.GeoquadWarning, match="clean the layer first"):
        geoquad.convert(frame, tmp_path / "out.parquet", simplify=0.1)
