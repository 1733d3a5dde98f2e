"""What a terminal of 80 columns shows: tables, help and completions."""

import json
import os

import geopandas
import pandas as pd
import pytest
import shapely
from click.shell_completion import BashComplete
from click.testing import CliRunner

from geoquad import cli
from geoquad.cli._terminal import show
from tests.conftest import ROOT
from tests.io.samples import plots

LONG = ["Democratic Republic of the Congo", "Saint Vincent and the Grenadines"]


@pytest.fixture
def shown(monkeypatch, capsys):
    def lines(columns, asked=()):
        monkeypatch.setenv("COLUMNS", "80")
        show(pd.DataFrame(columns), asked)
        found = capsys.readouterr().out.splitlines()
        assert max(map(len, found)) <= 80
        return found

    return lines


def test_overlaps_keep_both_shares_and_lose_a_column_of_zeros(shown):
    figures = {"overlap_area": 3e10, "overlap_length": 0.0, "left_share": 0.1, "right_share": 0.2}
    pairs = {"left_id": LONG, "right_id": LONG, "relation": "contains"}
    header = shown({**pairs, **figures, "iou": 0.1, "name_left": LONG})[0].split()
    assert header == [*pairs, "overlap_area", "left_share", "right_share"]


def test_encounters_keep_the_distance(shown):
    times = dict.fromkeys(
        ["start", "end", "closest_time"], pd.Timestamp("2024-01-02 03:04:05.678Z")
    )
    header, row, *_ = shown({"left_id": LONG, "right_id": LONG, **times, "min_distance": 12.5})
    assert header.endswith("min_distance") and row.endswith("12.5")
    assert "start (UTC)" in header and "2024-01-02 03:04:05" in row


def test_figures_after_many_attributes_are_shown_beside_the_id(shown):
    columns = {f"attribute{k}": LONG for k in range(9)} | {
        "covered_area": 5.0,
        "covered_share": 0.5,
    }
    header = shown(columns, ["attribute7"])[0].split()
    assert {"attribute7", "covered_area", "covered_share"} <= set(header)


@pytest.mark.parametrize("ids", [["a", None], pd.array([1, None], "Int64")])
def test_a_missing_id_is_blank(shown, ids):
    columns = {"problem": "invalid", "left_id": ids, "area": [1.0, None]}
    assert shown(columns)[2] == "invalid"


def test_help_gives_every_verb_one_whole_line_under_a_heading():
    lines = CliRunner().invoke(cli.command, ["--help"], terminal_width=78).output.splitlines()
    for name in cli.command.commands:
        (line,) = (each for each in lines if each.startswith(f"  {name} "))
        assert line.endswith(".") and not line.endswith("...")
    assert "Find and measure:" in lines


@pytest.mark.parametrize(
    ("words", "start", "expected"),
    [
        (["convert", "a.shp"], "--pre", [("plain", "--precision")]),
        (["convert", "--invalid"], "re", [("plain", "repair")]),
        (["overlaps"], "da", [("file", "da")]),
        (["clip", "a", "b", "-o"], "ou", [("file", "ou")]),
    ],
)
def test_flags_choices_and_paths_are_completed(words, start, expected):
    found = BashComplete(cli.command, {}, "geoquad", "").get_completions(words, start)
    assert [(each.type, each.value) for each in found] == expected


def test_the_command_answers_a_shell(command):
    asking = {"_GEOQUAD_COMPLETE": "bash_complete", "COMP_WORDS": "geoquad conv", "COMP_CWORD": "1"}
    done = command(env={**os.environ, "PYTHONPATH": str(ROOT), **asking})
    assert (done.returncode, done.stdout) == (0, "plain,convert\n")


@pytest.mark.slow
def test_a_verb_writes_for_excel_and_by_the_right_hand_rule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plots().to_parquet("a.parquet")
    geopandas.GeoDataFrame(geometry=[shapely.box(0, 0, 90, 80)], crs=4326).to_parquet("b.parquet")
    for flags in ["c.csv", "--bom", "--no-geometry"], ["c.geojson"]:
        line = ["sjoin", "a.parquet", "b.parquet", "-o", *flags]
        CliRunner().invoke(cli.command, line, catch_exceptions=False)
    assert (tmp_path / "c.csv").read_text("utf-8").startswith("\ufeffname,code,index_right\n")
    features = json.loads((tmp_path / "c.geojson").read_bytes())["features"]
    assert [shapely.geometry.shape(x["geometry"]).exterior.is_ccw for x in features] == [True] * 3
