import pytest

import geoquad
from tests.viz.reading import key
from tests.viz.samples import AFRICA, parcels, ships

PICTURES = "--report", "r.html", "--plot", "p.png"


def test_standard_input_ids_and_crs_reach_the_pictures(command, tmp_path, visit):
    text = parcels().set_crs(None, allow_override=True).to_json()
    done = command("overlaps", "-", "--crs", "EPSG:32633", "--id", "name", *PICTURES, input=text)
    assert done.returncode == 0, done.stderr
    assert "Wrote r.html, p.png." in done.stderr
    assert len(done.stdout.splitlines()) == 4
    assert "POLYGON" not in done.stdout
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    page = visit(tmp_path / "r.html")
    page.click("tbody tr")
    assert key(page) == ["partial", "a", "b"]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("check two.gpkg --layer parcels", 1, "3 faults"),
        ("coverage two.gpkg two.gpkg --layer parcels --names own", 0, "covered"),
        (
            "encounters two.gpkg --layer ships --id ship --time time --distance 9",
            0,
            "1 encounter within 9 m,",
        ),
    ],
)
def test_a_layer_is_drawn_though_the_table_has_no_geometry(command, tmp_path, line, status, words):
    geoquad.write(parcels(), tmp_path / "two.gpkg", layer="parcels")
    geoquad.write(ships(), tmp_path / "two.gpkg", layer="ships")
    done = command(*line.split(), "--no-geometry", "-o", "t.csv", *PICTURES)
    assert done.returncode == status, done.stderr
    assert words in (tmp_path / "r.html").read_text("utf-8")
    assert "((" not in (table := (tmp_path / "t.csv").read_text()) and "LINESTRING" not in table


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--report old.html", "exists"),
        ("--plot map.docx", "ends in .png"),
        ("--plot nowhere/map.png", "folder does not exist"),
        ("--report r.html -o r.html --format csv", "its own file"),
    ],
)
def test_targets_are_checked_before_the_sources_are_read(command, tmp_path, options, words):
    (tmp_path / "old.html").write_text("mine")
    done = command("overlaps", AFRICA[0], "absent.shp", *options.split())
    assert done.returncode == 2
    assert words in done.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


@pytest.mark.slow
def test_check_carries_the_columns_that_it_is_asked_for(command, tmp_path):
    geoquad.write(parcels(), tmp_path / "parcels.gpkg")
    heading = command("check", "parcels.gpkg", "--columns", "name").stdout.splitlines()[0]
    assert heading == "problem,left_id,right_id,area,width,detail,name_left,name_right"
