"""Each form of a source gives the frame's answer, and each form of a result has the same rows."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import geopandas as gpd
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import shapely

import geoquad
from geoquad.geometry import parsed, repair
from geoquad.layer import indexed
from tests import calls

pytestmark = pytest.mark.filterwarnings("ignore::geoquad.GeoquadWarning")


@pytest.fixture(scope="module")
def frames():
    a = calls.plots(40, 1)
    bow_tie = shapely.Polygon(np.array([(0, 0), (40, 40), (40, 0), (0, 40)]) + calls.ORIGIN)
    a.loc[[3, 4, 5], "geometry"] = [bow_tie, shapely.Polygon(), None]
    return a, calls.plots(12, 2, radius=70), calls.places(60, 3)


def as_table(frame, **how):
    return pa.table(frame.to_arrow(**how)).replace_schema_metadata()


def as_file(frame, path):
    frame.to_parquet(path)
    return path


def as_folder(frame, path):
    path.mkdir()
    for k, start in enumerate(range(0, len(frame), 25)):
        frame[start : start + 25].reset_index(drop=True).to_parquet(path / f"{k}.parquet")
    return path


def as_mapping(frame):
    collection = json.loads(frame.to_json(drop_id=True))
    for feature, shape in zip(collection["features"], frame.geometry, strict=True):
        feature["geometry"] = shape and shape.__geo_interface__
        if shape is not None and shape.is_empty:
            feature["geometry"] = {"type": "Polygon", "coordinates": []}
    return collection


FORMS = {
    "file": as_file,
    "folder": as_folder,
    "scan": lambda frame, path: geoquad.scan(as_file(frame, path)),
    "prepared": lambda frame, path: geoquad.prepare(frame),
    "prepared file": lambda frame, path: geoquad.prepare(as_file(frame, path)),
    "table": lambda frame, path: as_table(frame),
    "stream": lambda frame, path: as_table(frame).to_reader(7),
    "polars": lambda frame, path: geoquad.scan(
        polars.from_arrow(pa.Table.from_pandas(frame.to_wkb())),
        geometry_column="geometry",
        crs=32633,
    ),
    "duckdb": lambda frame, path: geoquad.scan(
        duckdb.connect().from_arrow(pa.Table.from_pandas(frame.to_wkb())),
        geometry_column="geometry",
        crs=32633,
    ),
    "mapping": lambda frame, path: as_mapping(frame),
}


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.to_wkb(), expected.to_wkb(), check_exact=True)
    assert found.crs == expected.crs and found.attrs["geoquad"] == expected.attrs["geoquad"]


@pytest.mark.parametrize("name", calls.CALLS)
def test_every_form_of_source_gives_the_frames_answer(frames, tmp_path, name):
    expected = calls.CALLS[name](*frames)
    assert len(expected)
    for form, make in FORMS.items():
        sources = [make(frame, tmp_path / f"{form}{k}.parquet") for k, frame in enumerate(frames)]
        assert_same(calls.CALLS[name](*sources), expected)


@pytest.mark.parametrize("name", calls.CALLS)
def test_arrow_and_a_file_hold_what_the_frame_would_be_written_as(frames, tmp_path, name):
    frame = calls.CALLS[name](*frames)
    geoquad.write(frame, tmp_path / "frame.parquet")
    expected = geoquad.read(tmp_path / "frame.parquet")
    notes = calls.CALLS[name](*frames, output=tmp_path / "rows.parquet")
    assert notes == frame.attrs["geoquad"]
    table = calls.CALLS[name](*frames, arrow=True)
    assert gpd.GeoDataFrame.from_arrow(table).crs == frame.crs
    for found in geoquad.read(tmp_path / "rows.parquet"), geoquad.read(table):
        # A frame makes whole numbers floats where a join leaves gaps, and Arrow need not.
        pd.testing.assert_frame_equal(found.to_wkb(), expected.to_wkb(), check_dtype=False)
        assert found.attrs["geoquad"] == notes
    with pytest.raises(geoquad.WriteError, match="overwrite"):
        calls.CALLS[name](*frames, output=tmp_path / "rows.parquet")


def test_shapely_geometries_are_sources(frames):
    a, b = (frame.geometry.set_crs(None, allow_override=True) for frame in frames[:2])
    expected = geoquad.overlaps(a, b)
    for form in list, tuple, np.array, pd.Series:
        assert_same(geoquad.overlaps(form(a.to_numpy()), form(b.to_numpy())), expected)
    assert_same(geoquad.overlaps(a, b[0]), geoquad.overlaps(a, b[:1]))
    assert geoquad.overlaps(frames[0], b[0], crs=32633).crs == 32633
    with pytest.raises(geoquad.CRSError, match="right source has no CRS"):
        geoquad.overlaps(frames[0], b[0])


def test_a_plain_series_of_geometries_is_named_by_its_index():
    plots = pd.Series([shapely.box(0, 0, 2, 2), shapely.box(1, 0, 3, 2)], index=[7, 3])
    assert geoquad.overlaps(plots)[["left_id", "right_id"]].to_numpy().tolist() == [[7, 3]]


class TestFromFilesToArrow:
    """Few rows need GEOS, so few Shapely objects are made."""

    CALLS = {  # noqa: RUF012
        "overlaps": geoquad.overlaps,
        "sjoin": geoquad.sjoin,
        "near": lambda a, b, **o: geoquad.near(a, b, distance=9, **o),
        "summarize": lambda a, b, **o: geoquad.summarize(b, a, **o),
        "coverage": geoquad.coverage,
        "clip": geoquad.clip,
    }

    @pytest.fixture
    def made(self, monkeypatch):
        count = [0]

        def counting(function):
            def wrapper(*arguments, **options):
                result = function(*arguments, **options)
                count[0] += int(np.sum(shapely.is_geometry(result)))
                return result

            return wrapper

        makers = "from_wkb", "from_ragged_array", "points", "linestrings", "polygons", "force_2d"
        for name in makers:
            monkeypatch.setattr(shapely, name, counting(getattr(shapely, name)))
        return count

    @pytest.mark.parametrize("twist", ["plain", "second CRS", "empty", "Z", "skip"])
    @pytest.mark.parametrize("name", CALLS)
    def test_objects_are_counted(self, tmp_path, made, name, twist):
        kind = calls.places if name in ("sjoin", "near") else calls.plots
        many, options = kind(2000, 1) if kind is calls.places else kind(2000, 1, 3), {}
        x, y = np.mgrid[:500:100, :500:100].reshape(2, -1) + calls.ORIGIN[:, None]
        cells = calls.with_attributes(shapely.box(x, y, x + 99, y + 99), 2)
        if twist == "second CRS":
            many, cells = (
                (many.to_crs(4326), cells) if name == "summarize" else (many, cells.to_crs(4326))
            )
        elif twist == "empty":
            many.loc[9, "geometry"] = shapely.from_wkt(f"{many.geom_type[0]} EMPTY")
        elif twist == "Z":
            many.geometry = many.force_3d(7)
        elif twist == "skip" and name not in ("sjoin", "clip"):
            options["invalid"] = "skip"
        paths = as_file(many, tmp_path / "a.parquet"), as_file(cells, tmp_path / "b.parquet")
        made[0] = 0
        table = self.CALLS[name](*paths, arrow=True, **options)
        # GEOS gives a Z to each new vertex of a clip, so it sees the features on the borders.
        # It also sees those that a clip leaves in two pieces, to check that they are one geometry.
        allowed = 60
        if name == "clip":
            spans = many.to_crs(cells.crs).sindex.query(cells.boundary, "intersects")[1]
            allowed += 3 * len(set(spans)) if twist == "Z" else 3 * (len(spans) - len(set(spans)))
        assert made[0] <= allowed < 1000
        made[0] = 0
        frame = self.CALLS[name](*paths, **options)
        assert made[0] >= min(len(frame), 1000) * 0.9 and len(table) == len(frame) >= 25
        assert gpd.GeoDataFrame.from_arrow(table).to_wkb().geometry.tolist() == (
            frame.to_wkb().geometry.tolist()
        )


class TestPrepare:
    @pytest.fixture
    def work(self, monkeypatch):
        """The rows that are parsed and indexed, each time that some are."""
        done = {"parse_shapely": [], "index_edges": [], "_checked": []}
        for module, name in (
            (parsed, "parse_shapely"),
            (indexed, "index_edges"),
            (repair, "_checked"),
        ):
            original = getattr(module, name)

            def counted(first, *rest, original=original, name=name):
                done[name].append(len(getattr(first, "dimensions", first)))
                return original(first, *rest)

            monkeypatch.setattr(module, name, counted)
        return done

    def test_nothing_is_done_again_on_either_side_or_for_another_question(self, frames, work):
        zones = geoquad.prepare(calls.plots(333, 2), id="code")
        for done in work.values():
            done.clear()
        _, b, places = frames
        assert geoquad.overlaps(places, zones).right_id.str.startswith("2-").all()
        geoquad.summarize(zones, places), geoquad.sjoin(places, zones), geoquad.near(b, zones, k=1)
        geoquad.sjoin(b, zones, largest=True), geoquad.coverage(b, zones)
        assert work["parse_shapely"] and not any(333 in done for done in work.values())

    def test_sjoin_largest_prepares_once(self, work):
        geoquad.sjoin(calls.plots(333, 1), calls.plots(12, 2, 70), largest=True)
        assert work["parse_shapely"].count(333) == work["index_edges"].count(333) == 1

    def test_clean_checks_only_the_rows_that_it_changed(self, work):
        x = np.arange(333.0) * 10
        cells = shapely.box(x, 0, x + 10 + (x == 50), 10)
        assert geoquad.clean(cells).removed_area.sum() == pytest.approx(10)
        assert work["parse_shapely"].count(333) == 1 and len(work["parse_shapely"]) > 1

    def test_later_changes_to_the_frame_do_not_reach_it(self):
        frame, places = calls.plots(12, 2, 70), calls.places(60, 3)
        zones, expected = geoquad.prepare(frame), geoquad.sjoin(places, frame)
        frame.loc[:, "people"], frame.geometry.array[:] = 0, shapely.Point(0, 0)
        assert_same(geoquad.sjoin(places, zones), expected)

    @pytest.mark.filterwarnings("error::geoquad.GeoquadWarning")
    def test_a_repair_is_warned_of_once_and_always_counted(self, frames):
        with pytest.warns(geoquad.GeoquadWarning, match=r"repaired 1 invalid feature \(1-003\)"):
            plots = geoquad.prepare(frames[0], id="code", columns=["use"])
        table = geoquad.overlaps(plots)
        assert table.attrs["geoquad"]["repaired"] == 1
        assert [x for x in table if x.endswith("_left")] == ["code_left", "use_left"]

    def test_its_own_options_hold_in_every_call(self, frames):
        plots = geoquad.prepare(frames[0], invalid="skip")
        assert_same(geoquad.flatten(plots), geoquad.flatten(frames[0], invalid="skip"))

    def test_threads_may_ask_at_once(self, frames):
        zones, ready = geoquad.prepare(calls.plots(300, 2).to_crs(4326)), threading.Barrier(4)
        questions = geoquad.overlaps, geoquad.sjoin, geoquad.clip, geoquad.coverage

        def ask(question):
            ready.wait()
            return [question(frames[1], zones) for _ in range(5)]

        with ThreadPoolExecutor(4) as pool:
            for question, tables in zip(questions, pool.map(ask, questions), strict=True):
                for table in tables:
                    assert_same(table, question(frames[1], calls.plots(300, 2).to_crs(4326)))


def test_an_array_of_geometries_keeps_its_crs():
    points = gpd.points_from_xy([1], [1], crs=4326)
    zones = gpd.GeoSeries([shapely.box(0, 0, 2, 2)], crs=4326).to_crs(3857)
    assert geoquad.overlaps(points, zones).relation.tolist() == ["within"]


def test_geojson_as_text_is_refused_with_a_cure_that_works(frames):
    text = frames[2].to_json()
    with pytest.raises(geoquad.OptionError, match=r"^the source is JSON text.{,60}json\.loads"):
        geoquad.near(text, k=1)
    assert len(geoquad.near(json.loads(text), k=1, crs=32633)) == len(frames[2])
