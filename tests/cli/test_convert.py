import json

import geopandas
import pytest

from tests.io.samples import (
    collection,
    contents,
    plot_features,
    plots,
    save,
)


def test_a_file_is_converted_and_reprojected(command, tmp_path):
    save(tmp_path / "a.geojson", plot_features())
    done = command("convert", "a.geojson", "b.gpkg", "--to-crs", "EPSG:2056", "--to-layer", "plots")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "Wrote 3 features to b.gpkg\n")
    frame = geopandas.read_file(tmp_path / "b.gpkg", layer="plots")
    assert frame.crs == "EPSG:2056"
    assert frame.geom_equals_exact(plots().to_crs(2056), 1e-6).all()


@pytest.mark.parametrize("between", ["fgb", "csv"])
def test_a_pipe_carries_text_and_binary_formats(command, between):
    original = collection(*plot_features())
    first = command(
        "convert", "-", "-", "--format", between, input=json.dumps(original).encode(), encoding=None
    )
    second = command("convert", "-", "-", "-q", input=first.stdout, encoding=None)
    assert json.loads(second.stdout) == original
    assert second.stderr == b""


def test_an_error_is_one_line_and_leaves_no_output(command, tmp_path):
    save(tmp_path / "a.geojson", json.dumps(plot_features())[:-40])
    done = command("convert", "a.geojson", "b.parquet")
    assert done.returncode == 2
    assert done.stderr.startswith("error: a.geojson: the JSON is cut short")
    assert done.stderr.count("\n") == 1
    assert list(contents(tmp_path)) == ["a.geojson"]


def test_a_redirected_input_is_not_replaced(command, tmp_path):
    with save(tmp_path / "a.geojson", plot_features()).open() as source:
        done = command("convert", "-", "a.geojson", "--overwrite", stdin=source)
    assert done.returncode == 2
    assert "is an input" in done.stderr


def test_flags_choose_merge_and_round(command, tmp_path):
    for name in "a.geojson", "b.geojson":
        save(tmp_path / name, plot_features())
    flags = ["--where", "code <> '007'", "--bbox", "-1,47,7.3,48", "--columns", "name"]
    done = command(
        "convert",
        "a.geojson",
        "b.geojson",
        "-o",
        "c.csv",
        *flags,
        "--precision",
        "1",
        "--rfc7946",
        "--progress",
    )
    assert done.stderr.endswith("Wrote 2 features from 2 files to c.csv\n")
    assert "merging: " in done.stderr
    ring = '"POLYGON ((7.2 47.5, 7.8 47.5, 7.8 48, 7.2 48, 7.2 47.5))"'
    rows = [f"Forêt,{name},{ring}" for name in ("a.geojson", "b.geojson")]
    assert (tmp_path / "c.csv").read_text("utf-8").splitlines() == ["name,source_file,WKT", *rows]


def test_in_a_batch_a_bad_file_is_named_and_the_rest_are_done(command, tmp_path):
    save(tmp_path / "a.geojson", "{oops")
    save(tmp_path / "b.geojson", plot_features())
    done = command("convert", "a.geojson", "b.geojson", "out/", "--format", "geojson.gz")
    assert done.returncode == 2 and "a.geojson: line 1" in done.stderr
    assert list(contents(tmp_path / "out")) == ["b.geojson.gz"]
    done = command("info", "a.geojson", "out", "--json")
    assert done.returncode == 2 and "a.geojson: line 1" in done.stderr
    assert [each["layers"][0]["count"] for each in json.loads(done.stdout)] == [3]


def test_each_where_must_be_met_and_a_wildcard_is_no_output(command, tmp_path):
    for name in "abc":
        plots().assign(n=[1, 2, 3]).to_file(tmp_path / f"{name}.gpkg")
    done = command("convert", "a.gpkg", "-", "--where", "n = 1 OR n = 2", "--where", "n > 1")
    assert [x["properties"]["n"] for x in json.loads(done.stdout)["features"]] == [2]
    before, done = contents(tmp_path), command("convert", "a.gpkg", "b.gpkg", "c.gpkg")
    assert done.returncode == 2 and "looks like one more source" in done.stderr
    assert contents(tmp_path) == before
