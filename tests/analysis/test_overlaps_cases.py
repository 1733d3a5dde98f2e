"""Small inputs on which other tools fail, and other projects' published results."""

import json
from contextlib import nullcontext
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geoquad
from tests.oracle import quietly, series, top

CASES = json.loads(Path(__file__).with_name("overlaps.json").read_text())


@pytest.mark.parametrize("geometry", [True, False])
@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case, geometry):
    left = series(*case["left"], crs=case["crs"])
    left.index = case.get("left_index", left.index)
    right = case["right"] and series(*case["right"], crs=case.get("right_crs", case["crs"]))
    options = {"geometry": geometry, **case.get("options", {})}
    if case.get("error"):
        with pytest.raises(geoquad.GeoquadError):
            geoquad.overlaps(left, right, **options)
        return
    with pytest.warns(geoquad.GeoquadWarning) if case.get("warns") else nullcontext():
        table = geoquad.overlaps(left, right, **options)
    assert len(table) == len(case["rows"])
    for (_, row), expected in zip(table.iterrows(), case["rows"], strict=True):
        for column, value in expected.items():
            if column == "relation":
                assert row.relation == value
            elif column != "geometry_type":
                assert row[column] == pytest.approx(value, rel=1e-4), column
            elif geometry:
                assert row.geometry.geom_type == value


def turned_plots(degrees, origin=(0, 0), columns=6, rows=6):
    """Plots of 20 × 30 and their halves. Shared corners differ in the last digit."""
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[c, s], [-s, c]])
    grid = np.mgrid[-columns // 2 : columns // 2, -rows // 2 : rows // 2].reshape(2, -1).T
    corners = (grid * (20.0, 30.0)) @ turn + origin
    outlines = [[0, 0], [20, 0], [20, 30], [0, 30]], [[10, 0], [20, 0], [20, 30], [10, 30]]
    return [shapely.polygons(corners[:, None] + np.array(o, float) @ turn) for o in outlines]


def test_plain_shapely_gets_turned_plots_wrong():
    wrong = 0
    for degrees in range(1, 90):
        plots, halves = turned_plots(degrees)
        i, j = np.triu_indices(len(plots), 1)
        wrong += (shapely.area(shapely.intersection(plots[i], plots[j])) > 1).sum()
        wrong += (abs(shapely.area(shapely.intersection(plots, halves)) - 300) > 1).sum()
    assert wrong > 0


@pytest.mark.parametrize("origin", [(0, 0), (500_000, 5_500_000)])
@pytest.mark.slow
def test_turned_plots_hold_their_halves_and_miss_their_neighbours(origin):
    for degrees in range(1, 90):
        plots, halves = map(gpd.GeoSeries, turned_plots(degrees, origin))
        assert len(geoquad.overlaps(plots)) == 0
        table = geoquad.overlaps(plots, halves)
        assert table.left_id.tolist() == table.right_id.tolist() == list(range(len(plots)))
        assert set(table.relation) == {"contains"}
        assert table.overlap_area.to_numpy() == pytest.approx(300)
        assert table.area.to_numpy() == pytest.approx(300)


@pytest.mark.slow
def test_turned_plots_that_partly_overlap_along_their_sides_get_the_right_piece():
    for degrees in range(1, 90):
        plots, _ = turned_plots(degrees)
        along = 10 * np.cos(np.radians(degrees)), 10 * np.sin(np.radians(degrees))
        shifted, _ = turned_plots(degrees, along)
        table = geoquad.overlaps(gpd.GeoSeries(plots), gpd.GeoSeries(shifted))
        assert len(table) == 36 + 30
        assert table.overlap_area.to_numpy() == pytest.approx(300)
        assert table.area.to_numpy() == pytest.approx(300)
        assert table.is_valid.all() and not shapely.get_precision(table.geometry.array).any()


def test_turned_plots_touch_along_whole_sides():
    for degrees in range(1, 90, 4):
        table = geoquad.overlaps(gpd.GeoSeries(turned_plots(degrees)[0]), touching=True)
        step = (table.right_id - table.left_id).map({1: 20, 6: 30}).fillna(0)
        assert set(table.relation) == {"touches"} and not table.overlap_area.any()
        assert table.overlap_length.to_numpy() == pytest.approx(step.to_numpy())


def jts_cases(folder):
    for path in sorted(folder.glob("*.xml")):
        for case in ElementTree.parse(path).iter("case"):
            if case.find("b") is None:
                continue
            shapes = {side.upper(): shapely.from_wkt(case.findtext(side).strip()) for side in "ab"}
            if all(shape.is_valid for shape in shapes.values()):
                for op in case.iter("op"):
                    name = f"{path.name}: {(case.findtext('desc') or '').strip()}"
                    yield (
                        name,
                        op,
                        shapes.get(op.get("arg1", "").upper()),
                        shapes.get(op.get("arg2", "").upper()),
                    )


@pytest.mark.slow
def test_jts_relations_and_intersections(shared):
    checked = 0
    for name, op, a, b in jts_cases(shared / "suites" / "jts"):
        if op.get("name") == "relate" and op.text.strip() == "true":
            assert len(geoquad.overlaps(series(a), series(b))) == (op.get("arg3")[0] != "F"), name
        elif op.get("name").startswith("intersection"):
            table = geoquad.overlaps(series(a), series(b), touching=True)
            expected = shapely.from_wkt(op.text.strip())
            assert len(table) == (not expected.is_empty), name
            if len(table):
                got, want = table.geometry[0], top(expected)[2]
                assert got.equals(want) or got.normalize().equals_exact(want.normalize(), 1e-9), (
                    name
                )
        else:
            continue
        checked += 1
    assert checked > 150


@pytest.mark.slow
def test_qgis_intersection_of_new_york_boroughs(shared):
    folder = shared / "suites" / "geopandas-overlay" / "nybb_qgis"
    table = quietly(geoquad.overlaps, folder / "polydf.shp", folder / "polydf2.shp")
    expected = gpd.read_file(folder / "qgis-intersection.shp")
    expected = expected.sort_values(["BoroCode", "value1"]).reset_index(drop=True)
    table = table.sort_values(["BoroCode_left", "value1_right"]).reset_index(drop=True)
    assert table.BoroName_left.tolist() == expected.BoroName.tolist()
    assert table.value1_right.tolist() == expected.value1.tolist()
    assert table.overlap_area.to_numpy() == pytest.approx(expected.area * (1200 / 3937) ** 2)
    difference = shapely.symmetric_difference(
        table.geometry.to_numpy(), expected.geometry.to_numpy()
    )
    assert (shapely.area(difference) < 1e-9 * expected.area).all()
