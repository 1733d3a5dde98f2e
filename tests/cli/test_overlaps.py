import io
import os
import signal
import subprocess
import sys
import time

import geopandas as gpd
import pandas as pd
import pytest

import geoquad
from tests.conftest import ROOT
from tests.oracle import series

COUNTRIES, LAKES = ROOT / "data" / "countries.geojson", ROOT / "data" / "lakes.shp"


def test_nine_lakes_are_shared(command, tmp_path):
    run = command("overlaps", COUNTRIES, LAKES, "--id", "name", "-o", "lakes.gpkg")
    assert (run.returncode, run.stdout) == (0, "")
    assert "31 overlaps" in run.stderr
    table = gpd.read_file(tmp_path / "lakes.gpkg")
    assert (table.right_id.value_counts() > 1).sum() == 9
    victoria = table[table.right_id == "Lake Victoria"]
    assert victoria.left_id.tolist() == ["Kenya", "Tanzania", "Uganda"]
    assert victoria.right_share.sum() == pytest.approx(1)


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "parquet", "csv", "shp", "zip", "fgb"])
@pytest.mark.filterwarnings("ignore::geoquad.GeoquadWarning")
def test_a_table_of_mixed_rows_or_none_is_written_in_each_format(tmp_path, suffix):
    lakes = geoquad.read(LAKES)
    for name, table in (
        ("some", geoquad.overlaps(COUNTRIES, lakes)),
        ("none", geoquad.overlaps(lakes)),
    ):
        geoquad.write(table, tmp_path / f"{name}.{suffix}")
        assert len(geoquad.overlaps(tmp_path / f"{name}.{suffix}", lakes, crs=4326)) == len(table)


def test_a_pipe_gets_every_row_as_csv_and_flags_are_options(command):
    flags = ["--id", "iso,name", "--columns", "name", "--columns", "", "--keep", "largest"]
    run = command(
        "overlaps", "-", LAKES, *flags, "--min-area", 2e9, "-q", input=COUNTRIES.read_text("utf-8")
    )
    options = {"id": ("iso", "name"), "columns": (["name"], []), "keep": "largest"}
    expected = geoquad.overlaps(COUNTRIES, LAKES, min_area=2e9, geometry=False, **options)
    assert run.stderr == "" and len(expected) > 5
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(run.stdout)), expected, check_dtype=False)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.slow
def test_a_terminal_shows_the_first_rows():
    import pty

    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "geoquad", "overlaps", COUNTRIES, LAKES, "--id", "name"]
    subprocess.run(line, stdout=terminal, check=True, cwd=ROOT)
    shown = os.read(screen, 1 << 16).decode()
    assert "Lake Chad" in shown and "21 more rows" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere.shp"], "nowhere.shp"),
        ([LAKES, "--id", "nome"], "no column 'nome'. Its columns are: name"),
        ([LAKES, "bare.parquet"], "bare.parquet has no CRS"),
        (["metres.geojson"], "--crs"),
        ([LAKES, "--min-area", "-1"], "min_area"),
        ([LAKES, "--keep", "some"], "--keep"),
    ],
)
def test_bad_input_is_one_line_and_no_file(command, tmp_path, arguments, message):
    metres = series((5e5, 5e6, 6e5, 6e6)).to_frame("geometry")
    metres.to_parquet(tmp_path / "bare.parquet")
    (tmp_path / "metres.geojson").write_text(metres.to_json())
    run = command("overlaps", *arguments, "-o", "out.gpkg")
    assert run.returncode == 2 and message in run.stderr and len(run.stderr.splitlines()) == 1
    assert sorted(os.listdir(tmp_path)) == ["bare.parquet", "metres.geojson"]


def test_a_file_is_replaced_only_on_request_and_an_input_never(command, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    assert command("overlaps", LAKES, "-o", "out.csv").returncode == 2
    assert (tmp_path / "out.csv").read_text() == "mine"
    assert command("overlaps", COUNTRIES, LAKES, "-o", "out.csv", "--overwrite").returncode == 0
    before = (tmp_path / "out.csv").read_bytes()
    assert command("overlaps", "out.csv", "-o", "./out.csv", "--overwrite").returncode == 2
    assert (tmp_path / "out.csv").read_bytes() == before != b"mine"


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.slow
def test_ctrl_c_stops_a_run_and_leaves_no_file(tmp_path):
    lines = series("LINESTRING (0 0, 1 1)", "LINESTRING (0 1, 1 0)").repeat(3000)  # for minutes
    lines.to_frame("geometry").to_parquet(tmp_path / "in.parquet")
    line = [sys.executable, "-m", "geoquad", "overlaps", tmp_path / "in.parquet", "--progress"]
    with subprocess.Popen(
        [*line, "-o", tmp_path / "out.gpkg"], stderr=subprocess.PIPE, cwd=ROOT
    ) as run:
        try:
            said = b""
            while b"%|" not in said and run.poll() is None:
                said += run.stderr.read1()
            time.sleep(0.2)
            run.send_signal(signal.SIGINT)
            said = run.communicate(timeout=20)[1]
        finally:
            run.kill()
    assert run.returncode == 130 and b"Traceback" not in said
    assert os.listdir(tmp_path) == ["in.parquet"]


def test_help_imports_no_heavy_library():
    line = [sys.executable, "-X", "importtime", "-m", "geoquad", "overlaps", "--help"]
    run = subprocess.run(line, capture_output=True, text=True, check=True, cwd=ROOT)
    assert "--min-width" in run.stdout and "click" in run.stderr
    assert not any(name in run.stderr for name in ("geopandas", "numba", "numpy"))
