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
    monkeypatch.setattr("geoquad.io.conversion.simplify.VERTEX_BYTES", 2**50)
    with pytest.raises(geoquad.TooLargeError, match="--bbox"):
        quietly(geoquad.convert, frame, path, simplify=1)
    assert not path.exists()
