"""What a verb's sources may be, and which of their rows it reads."""

import json
import logging
import os
import re
import shlex
from pathlib import Path

import geopandas as gpd
import pytest
import shapely
from click import UsageError
from click.testing import CliRunner

import geoquad
from geoquad import OptionError, cli
from tests.conftest import ROOT
from tests.io.test_remote import server  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::geoquad.GeoquadWarning")

X, Y = 500_000, 5_000_000
BOX = f"{X},{Y},{X + 7},{Y + 9}"  # meets the first three features of each layer
TIMED = "--id bus --time t"
LINES = {
    "overlaps": "plots plots",
    "coverage": "plots plots",
    "summarize": "plots stops",
    "apportion": "plots plots --extensive n",
    "near": "stops stops --distance 4",
    "along": "roads plots",
    "check": "plots",
    "clean": "plots",
    "resolve": "plots",
    "compare": "plots plots",
    "match": "plots plots",
    "overlay": "plots plots",
    "sjoin": "stops plots",
    "clip": "stops plots",
    "dissolve": "plots",
    "flatten": "plots",
    "buffer": "stops --distance 1",
    "encounters": f"stops {TIMED} --distance 9",
    "visits": f"stops plots {TIMED}",
    "tracks": f"stops {TIMED}",
    "convert": "plots",
}


def layers():
    starts = [X + 3 * k for k in range(6)]
    columns = {"n": range(6), "bus": list("aabbab"), "t": [0, 9, 0, 9, 20, 20]}
    shapes = {
        "plots": [shapely.box(x, Y, x + 4, Y + 2) for x in starts],
        "roads": [shapely.LineString([(x, Y + 1), (x + 4, Y + 1)]) for x in starts],
        "stops": [shapely.Point(x + 0.5, Y + 1) for x in starts],
    }
    return {name: gpd.GeoDataFrame(columns, geometry=x, crs=32633) for name, x in shapes.items()}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Each layer whole, as its first three rows, and as a folder of two formats and partitions."""
    monkeypatch.chdir(tmp_path)
    for name, frame in layers().items():
        frame.to_parquet(f"{name}.parquet")
        frame[:3].to_parquet(f"{name}_few.parquet")
        for part in "part=1", "part=2":
            Path(name, part).mkdir(parents=True)
        frame[:4].to_parquet(f"{name}/part=1/a.parquet")
        frame[4:].to_file(f"{name}/part=2/b.gpkg")
        frame.assign(part=list("111122")).to_parquet(f"{name}_parts.parquet")


def run(line):
    return CliRunner().invoke(
        cli.command, shlex.split(line), catch_exceptions=False, standalone_mode=False
    )


def result(verb, ending, flags=""):
    sources = re.sub("plots|stops|roads", rf"\g<0>{ending}", LINES[verb])
    run(f"{verb} {sources} {flags} -o out.csv --overwrite")
    return Path("out.csv").read_text()


def test_these_are_all_the_verbs_that_read():
    assert {*LINES, "info", "warm-up"} == set(cli.command.commands)


@pytest.mark.slow
@pytest.mark.parametrize("verb", LINES)
def test_where_and_bbox_give_the_answer_of_a_file_of_those_rows(verb):
    few = result(verb, "_few.parquet")
    assert few != result(verb, ".parquet")
    assert result(verb, ".parquet", "--where 'n < 3'") == few
    assert result(verb, ".parquet", f"--bbox {BOX}") == few


@pytest.mark.slow
@pytest.mark.parametrize("verb", [verb for verb in LINES if verb != "convert"])
def test_a_folder_gives_the_answer_of_one_file(verb):
    assert result(verb, "") == result(verb, "_parts.parquet")


@pytest.mark.parametrize(
    ("flags", "count"), [("", 6), (f"--bbox {BOX}", 3), ("--where n>0 --where \"part='1'\"", 3)]
)
def test_info_describes_the_chosen_rows(flags, count):
    (layer,) = json.loads(run(f"info plots --json {flags}").stdout)[0]["layers"]
    assert layer["count"] == count


@pytest.mark.parametrize(
    ("flags", "pairs"),
    [
        ("--where n=4 --where ''", [(4, 3), (4, 4), (4, 5)]),
        ("--where '' --where n=4", [(3, 4), (4, 4), (5, 4)]),
        (f"--where n=3 --where '' --bbox '' --bbox {BOX}", [(3, 2)]),
        pytest.param(
            f"--where n=3 --where '' --bbox '' --bbox {BOX} --workers 1",
            [(3, 2)],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_each_source_has_its_own_and_keeps_its_row_numbers(flags, pairs):
    run(f"overlaps plots.parquet plots.parquet {flags} -o out.parquet")
    table = geoquad.read("out.parquet")
    assert list(zip(table.left_id, table.right_id, strict=True)) == pairs


def test_one_box_for_two_systems_is_refused():
    layers()["stops"].to_crs(4326).to_parquet("degrees.parquet")
    line = f"summarize plots.parquet degrees.parquet -o out.parquet --bbox {BOX}"
    with pytest.raises(OptionError, match=r"EPSG:32633 and the second in EPSG:4326. Give it twice"):
        run(line)
    run(f"{line} --bbox ''")
    assert geoquad.read("out.parquet").feature_count.tolist() == [2, 2, 2]


def test_one_condition_on_a_column_of_one_source_is_refused():
    line = "clip plots stops.parquet -o out.parquet --where \"part = '2'\""
    with pytest.raises(OptionError, match=r"stops.parquet: .*no such column.*Give it twice"):
        run(line)
    run(f"{line} --where ''")
    assert geoquad.read("out.parquet").n.tolist() == [4, 5]


@pytest.mark.parametrize(
    "line",
    [
        "overlaps plots --where n=1 --where n=2",
        f"buffer plots --distance 1 --bbox {BOX} --bbox {BOX}",
        "clip plots plots --where n=1 --where '' --where ''",
    ],
)
def test_more_filters_than_sources_are_refused(line):
    with pytest.raises(UsageError, match=r"[Gg]ive"):
        run(line)


@pytest.mark.slow
def test_a_report_has_only_the_chosen_rows_of_standard_input(command, tmp_path):
    text = layers()["plots"].assign(name=[f"plot_{k}" for k in range(6)]).to_json()
    (scratch := tmp_path / "scratch").mkdir()
    line = shlex.split("overlaps - --where n<3 --id name --report out.html")
    done = command(
        *line, input=text, env=os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(scratch)}
    )
    assert "3 features: 2 overlaps" in done.stderr and done.stdout.count("\n") == 3
    assert (tmp_path / "out.html").exists() and not list(scratch.iterdir())


def test_a_url_is_read_in_part_and_its_query_is_never_shown(server, caplog):  # noqa: F811
    caplog.set_level(logging.DEBUG, "geoquad")
    url, box = server.url, "--bbox 5000,0,5003,1"
    run(f"convert {url} copy.parquet {box}")
    run(f"sjoin {url} copy.parquet {box} -o out.parquet")
    assert geoquad.read("out.parquet").n_left.tolist() == [5000, 5001, 5002]
    facts = run(f"info {url} {box} --json").stdout
    assert json.loads(facts)["layers"][0]["count"] == 3
    assert server.sent < len(server.content) / 2
    run(f"near {url} {box} -k 1 --report out.html")
    said = caplog.text + facts + Path("out.html").read_text("utf-8")
    assert "s3cr3t" not in said and "Wrote out.parquet" in said


@pytest.mark.parametrize("line", ["flatten {0} {0}", "flatten {0}x -v", "flatten plots -o {0}"])
def test_no_error_shows_a_query(server, command, line):  # noqa: F811
    done = command(*line.format(server.url).split())
    assert done.returncode == 2 and "a.parquet" in done.stderr and "s3cr3t" not in done.stderr


def test_a_result_that_starts_again_is_summed_up_once(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "geoquad")
    overlaps = geoquad.overlaps

    def twice(source, **options):
        overlaps(source, **options)
        options["output"].watch(None)
        return overlaps(source, **options)

    monkeypatch.setattr(geoquad, "overlaps", twice)
    run("overlaps plots.parquet -o out.parquet --overwrite")
    assert "6 features: 5 overlaps (5 partial), the largest 2 m²" in caplog.text
