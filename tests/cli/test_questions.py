import geopandas as gpd
import pandas as pd
import pytest

import geoquad
from tests.oracle import series


@pytest.fixture(autouse=True)
def files(tmp_path):
    shapes = series((0, 0, 4, 2), (3, 0, 8, 2), crs=32633).translate(5e5, 5e6)
    plots = gpd.GeoDataFrame({"name": ["a", "b"], "people": [8, 10]}, geometry=shapes)
    plots.to_file(tmp_path / "plots.gpkg")
    (tmp_path / "gps.csv").write_text("bus,t,x,y\n7,0,499999,5000001\n7,100,500009,5000001\n")
    plots.boundary.to_file(tmp_path / "fences.gpkg")
    plots[:1].to_file(tmp_path / "one.gpkg")


@pytest.mark.parametrize(
    ("line", "column", "values"),
    [
        ("coverage plots.gpkg one.gpkg --by name", "covered_share", [1, 0.2]),
        ("coverage plots.gpkg one.gpkg --by name --wide", "covered_share_a", [1, 0.2]),
        ("coverage plots.gpkg one.gpkg plots.gpkg", "covered_share_one", [1, 0.2]),
        ("coverage plots.gpkg one.gpkg --names wet", "covered_area_wet", [8, 2]),
        (
            "coverage plots.gpkg plots.gpkg plots.gpkg --names x,y --where= --where people=8 "
            "--where people=10",
            "covered_share_y",
            [0.25, 1],
        ),
        ("apportion plots.gpkg one.gpkg --extensive people --min-share 0.3", "people", [8]),
        ("summarize one.gpkg plots.gpkg --sum people --min-area 3", "people_sum", [8]),
        ("flatten plots.gpkg --id name --layer plots", "area", [6, 2, 8]),
        ("resolve plots.gpkg --priority people", "removed_area", [2, 0]),
        ("clean plots.gpkg --priority people --gap-width 1ft", "removed_area", [2, 0]),
        ("tracks gps.csv --crs 32633 --id bus --time t --columns t", "track_length", [10]),
        ("visits gps.csv plots.gpkg --crs 32633 --id bus,name --time t", "duration", [40, 50]),
        ("apportion plots.gpkg one.gpkg --extensive people", "people", [10]),
        ("overlay plots.gpkg one.gpkg --how difference", "people", [10]),
        ("near one.gpkg plots.gpkg --distance 5 -k 1", "distance", [0]),
        ("near one.gpkg plots.gpkg --distance 5ft", "distance", [0, 0]),
        ("apportion plots.gpkg one.gpkg --extensive people --weights one.gpkg", "people", [18]),
        ("sjoin plots.gpkg plots.gpkg --largest", "people_right", [8, 10]),
        ("sjoin plots.gpkg one.gpkg --nearest --max-distance 1km --distance-col m", "m", [0, 0]),
        ("clip plots.gpkg one.gpkg", "people", [8, 10]),
        ("dissolve plots.gpkg --connected --aggfunc people:sum", "people", [18]),
        ("dissolve plots.gpkg --by people", "people", [8, 10]),
        ("summarize one.gpkg plots.gpkg --sum people --by name --wide", "people_sum_b", [2]),
        ("buffer plots.gpkg --distance -1ft", "people", [8, 10]),
        ("along fences.gpkg one.gpkg", "to_distance", [12, 10]),
        ("overlaps fences.gpkg --tolerance 0.1m", "overlap_length", [2.2]),
        ("compare one.gpkg plots.gpkg", "overlap_area", [8, 0]),
        ("match plots.gpkg plots.gpkg --on name --score people", "iou", [1, 1]),
    ],
)
def test_each_verb_writes_its_answer(command, tmp_path, line, column, values):
    run = command(*line.split(), "-o", "out.parquet")
    assert run.returncode == 0 and "Wrote out.parquet" in run.stderr, run.stderr
    assert geoquad.read(tmp_path / "out.parquet")[column].tolist() == pytest.approx(values)


def test_check_counts_faults_and_exits_with_1(command, tmp_path):
    run = command("check", "plots.gpkg", "--id", "name", "-o", "faults.csv")
    assert run.returncode == 1 and "1 fault (1 overlap)" in run.stderr
    assert pd.read_csv(tmp_path / "faults.csv").right_id.tolist() == ["b"]
    assert command("check", "one.gpkg").returncode == 0


def test_a_shapefile_holds_a_still_object_beside_the_tracks(command, tmp_path):
    (tmp_path / "a.csv").write_text("bus,t,lon,lat\na,0,10,50\na,9,10.1,50\nb,0,11,51\n")
    run = command("tracks", "a.csv", "--id", "bus", "--time", "t", "-o", "out.shp")
    assert run.returncode == 0 and "1 point became lines of no length" in run.stderr
    assert geoquad.read(tmp_path / "out.shp").bounds.minx.tolist() == [10, 11]


@pytest.mark.parametrize(
    ("verb", "said"),
    [
        ("overlaps", "4 overlaps (4 equal), the largest 10,000 m²"),
        ("coverage", "2 with cover, the largest 10,000 m²"),
        ("summarize", "2 with features, up to 2 in one"),
    ],
)
def test_a_summary_counts_no_ground_twice(command, tmp_path, verb, said):
    hectares = series(*[(0, 0, 100, 100)] * 2, crs=32633).translate(5e5, 5e6)
    hectares.to_file(tmp_path / "twice.gpkg")
    run = command(verb, "twice.gpkg", "twice.gpkg")
    assert run.returncode == 0 and said in run.stderr
    assert run.stderr.count("m²") == said.count("m²")


@pytest.mark.parametrize("verb", ["resolve", "clean"])
def test_ground_that_two_features_lose_is_not_added_up(command, tmp_path, verb):
    series(*[(0, 0, 100, 100)] * 3, crs=32633).translate(5e5, 5e6).to_file(tmp_path / "thrice.gpkg")
    assert "up to 10,000 m² removed from one" in command(verb, "thrice.gpkg").stderr
