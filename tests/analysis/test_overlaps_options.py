import gc
import warnings
from datetime import date
from decimal import Decimal
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

import geoquad
from tests import shapes
from tests.oracle import series

BOW_TIE = "POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))"


@pytest.fixture
def plots():
    attributes = {
        "name": ["a", "b", "c"],
        "big": pd.array([2**53 + 1, None, 3], "Int64"),
        "use": pd.Categorical(["farm", "wood", "farm"]),
        "seen": pd.to_datetime(["2020-01-01"] * 3, utc=True),
        7: [True, False, True],
    }
    frame = gpd.GeoDataFrame(attributes, geometry=series((0, 0, 4, 1), (3, 0, 9, 1), (7, 0, 12, 1)))
    return frame.rename_geometry("shape").set_axis([30, 20, 10])


def test_columns_are_suffixed_and_keep_their_dtypes_even_with_no_rows(plots):
    table, empty = geoquad.overlaps(plots), geoquad.overlaps(plots[:0])
    names = ["name", "big", "use", "seen", 7]
    assert table.columns.tolist() == [
        *("left_id", "right_id", "relation", "overlap_area", "overlap_length"),
        *("left_share", "right_share", "iou"),
        *(f"{name}_{side}" for side in ("left", "right") for name in names),
        "geometry",
    ]
    assert [table[f"{name}_right"].dtype for name in names] == plots.dtypes[names].tolist()
    assert table.big_left[0] == 2**53 + 1
    assert table.left_id.tolist() == [30, 20] and isinstance(table.index, pd.RangeIndex)
    for none in empty, geoquad.overlaps(plots[:1]), geoquad.overlaps(plots, plots[:0]):
        assert len(none) == 0 and none.dtypes.equals(table.dtypes)


@pytest.mark.parametrize("verb", [geoquad.overlaps, partial(geoquad.near, distance=0)])
def test_every_kind_of_column_is_carried_as_pandas_would_take_it(plots, verb):
    def arrow(values):
        return pd.arrays.ArrowExtensionArray(pa.array(values))

    kinds = {
        "objects": pd.Series(list("abc"), plots.index, object),
        "lists": arrow([["a"], None, ["b", "c"]]),
        "records": arrow([{"a": 1}, None, {"a": 2}]),
        "decimals": arrow([Decimal("1.10"), None, Decimal("2.25")]),
        "days": arrow([date(2020, 1, 2), None, date(1900, 3, 4)]),
        "bytes": arrow([b"a", None, b"c"]),
        "periods": pd.period_range("2020", periods=3, freq="M"),
        "intervals": pd.interval_range(0, 3),
        "sparse": pd.arrays.SparseArray([0, 0, 1.5]),
        "place": plots.centroid,
    }
    layer = plots.assign(**kinds)
    table = verb(layer)
    assert len(table) == 2
    for name in kinds:
        expected = layer[name][table.right_id].reset_index(drop=True)
        pd.testing.assert_series_equal(table[f"{name}_right"], expected, check_names=False)


def test_id_and_columns_may_differ_by_side(plots):
    zones = plots.rename(columns={"name": "zone"})[:1]
    table = geoquad.overlaps(plots, zones, id=("name", "zone"), columns=(["use"], []))
    assert table[["left_id", "right_id"]].to_numpy().tolist() == [["a", "a"], ["b", "a"]]
    assert table.columns[8:].tolist() == ["use_left", "geometry"]
    table = geoquad.overlaps(plots, zones, columns=["zone", "use"], geometry=False)
    assert table.columns[8:].tolist() == ["use_left", "zone_right", "use_right"]


def test_an_index_of_several_levels_names_features(plots):
    indexed = plots.set_index(["name", "use"])
    assert geoquad.overlaps(indexed).left_id[0] == ("a", "farm")
    assert geoquad.overlaps(indexed, id="name").left_id[0] == "a"


def test_every_feature_of_one_layer_gets_its_largest(plots):
    table = geoquad.overlaps(plots, id="name", keep="largest")
    assert (table.left_id + table.right_id).tolist() == ["ab", "bc", "cb"]
    assert table.left_share.tolist() == pytest.approx([1 / 4, 2 / 6, 2 / 5])
    nested = geoquad.overlaps(series((0, 0, 9, 9), (1, 1, 2, 2)), keep="largest")
    assert nested.relation.tolist() == ["contains", "within"]


def test_a_tie_goes_to_the_earlier_row_despite_rounding():
    halves = series((0.1, 0, 0.3, 1), (0.3, 0, 0.5, 1))
    for right in halves, halves[::-1]:
        table = geoquad.overlaps(series((0.2, 0, 0.4, 1)), right, keep="largest")
        assert table.right_id.tolist() == [right.index[0]]


def test_minimums_drop_only_area_overlaps():
    right = series(
        (1, 1, 3, 3), (9, 0, 11, 10), (9.5, 9.5, 11, 11), "LINESTRING (0 5, 1 5)", (5, 0, 5.1, 9)
    )
    for options, kept in ({"min_area": 4}, [0, 1, 3]), ({"min_width": 0.95}, [0, 3]):
        assert geoquad.overlaps(series((0, 0, 10, 10)), right, **options).right_id.tolist() == kept


def test_invalid_features_are_repaired_skipped_or_refused():
    dirty = series(BOW_TIE, (0, 0, 9, 9), None, "POLYGON ((0 0, 1 1, 2 2, 0 0))").set_axis(
        list("wxyz")
    )
    with pytest.warns(geoquad.GeoquadWarning, match=r"repaired 2 invalid features \(w, z\)") as got:
        notes = geoquad.overlaps(dirty).attrs["geoquad"]
    assert len(got) == 1 and got[0].filename == __file__
    counts = {"features": 4, "repaired": 1, "skipped": 2, "candidates": 1, "rows": 1}
    options = {"geometry": True, "touching": False, "min_area": 0, "min_width": 0, "keep": "all"}
    asked = {"question": "overlaps", "options": options, "ids": [None, None]}
    assert notes == {**asked, "measure": "planar", "unit": None, **counts}
    with pytest.warns(geoquad.GeoquadWarning, match="skipped 2 invalid"):
        assert len(geoquad.overlaps(dirty, invalid="skip")) == 0
    with pytest.raises(geoquad.GeometryError, match="feature w is invalid: Self-intersection"):
        geoquad.overlaps(dirty, invalid="raise")


@pytest.mark.parametrize(
    ("wkt", "area"),
    [
        ("POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (5 5, 6 5, 6 6, 5 6, 5 5))", 17),
        ("POLYGON ((0 0, 4 0, 4 3, 1 3, 1 1, 3 1, 3 4, 0 4, 0 0))", 15),
        (f"GEOMETRYCOLLECTION (GEOMETRYCOLLECTION ({BOW_TIE}), POINT EMPTY)", 8),
    ],
)
def test_repair_keeps_all_the_area_that_a_ring_claims(wkt, area):
    with pytest.warns(geoquad.GeoquadWarning):
        assert geoquad.overlaps(series(wkt, (-1, -1, 9, 9))).overlap_area.tolist() == [area]


@pytest.mark.parametrize("wkt", ["POINT (1 NaN)", "POINT (Inf 1)", "LINESTRING (0 0, NaN 1, 2 2)"])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_coordinate_that_is_no_number_is_an_error_unless_it_is_skipped(wkt):
    layer = series("POINT (0 0)", wkt, "POINT (0 0)")
    with pytest.raises(geoquad.GeometryError, match="feature 1 has a coordinate"):
        geoquad.overlaps(layer)
    with pytest.warns(geoquad.GeoquadWarning, match=r"skipped 1 feature .* \(1\)"):
        assert geoquad.overlaps(layer, invalid="skip").right_id.tolist() == [2]


@pytest.mark.parametrize(
    "options",
    [
        {"min_area": -1},
        {"min_width": np.nan},
        {"min_area": "1"},
        {"keep": "first"},
        {"measure": "flat"},
        {"measure": "ellipsoid"},
        {"measure": "planar", "crs": 4326},
        {"invalid": "ignore"},
        {"threads": 0},
        {"touching": "no"},
        {"crs": "EPSG:0"},
        {"crs": 4978},
        {"id": "nome"},
        {"id": ("name", "name", "name")},
        {"columns": ["nome"]},
        {"right": 7},
        {"right": pd.DataFrame({"x": [1]})},
    ],
    ids=str,
)
def test_a_bad_option_is_refused(plots, options):
    with pytest.raises(geoquad.GeoquadError):
        geoquad.overlaps(plots, **options)


def test_crs_fills_in_for_a_source_without_one_and_never_overrules():
    feet, bare = series((0, 0, 100, 100), crs=2263), series((0, 0, 100, 100))
    table = geoquad.overlaps(bare, feet, crs=2263)
    assert table.crs == 2263 and table.overlap_area[0] == pytest.approx(929.034)
    with pytest.warns(geoquad.GeoquadWarning, match="is not used"):
        assert geoquad.overlaps(feet, crs=32633).crs == 2263


def test_the_callers_frames_and_geometries_are_as_they_were():
    left = gpd.GeoDataFrame(
        geometry=series(*shapes.layer(shapes.everything, 0), BOW_TIE, crs=4326)
    ).force_3d(5)
    right = shapes.layer(shapes.everything, 1).set_crs(4326).to_crs(3857)
    shapely.prepare(left.to_numpy()[::2])

    def state():
        return [
            (
                s.to_wkb().tolist(),
                list(map(id, s)),
                shapely.is_prepared(s.to_numpy()).tolist(),
                s.crs,
            )
            for s in (left, right)
        ]

    before = state()
    with pytest.warns(geoquad.GeoquadWarning):
        table = geoquad.overlaps(left, right, touching=True)
    assert state() == before and len(table) and not table.has_z.any()


def test_progress_shows_only_when_asked_for_outside_a_terminal(plots, capsys):
    geoquad.overlaps(plots)
    assert "overlapping" not in capsys.readouterr().err
    geoquad.overlaps(plots, progress=True)
    assert "overlapping" in capsys.readouterr().err


def test_threads_leave_the_users_warnings_audible(recwarn):
    dirty = series(BOW_TIE).repeat(2000)
    for _ in range(10):
        geoquad.overlaps(dirty, threads=8, invalid="skip")
        warnings.warn("the user's own", stacklevel=1)
    assert {type(w.message) for w in recwarn} == {geoquad.GeoquadWarning, UserWarning}
    assert not any(rule[0] == "ignore" and rule[2] is Warning for rule in warnings.filters)


@pytest.mark.parametrize("collecting", [True, False])
def test_the_garbage_collector_is_left_as_it_was(plots, collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        assert len(geoquad.overlaps(plots, threads=8))
        assert gc.isenabled() == collecting
    finally:
        gc.enable()
