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
