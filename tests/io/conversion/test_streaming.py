"""In many small batches, a conversion gives what it gives in one."""

import io
import json
import random
import sys

import geopandas
import pandas as pd
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

import geoquad
from geoquad import ReadError
from tests.conftest import CASES
from tests.io.samples import collection, exactly, feature, load, point, save, warnings_allowed

VALUES = [None, True, 1, -(2**53) - 1, 2**70, 1.0, 2.5, "é", "", [], [1], [None], ["a"], [[1]], {}]
CELLS = [
    *("", " ", "7", "007", "-0", "1.5", "1,5", "1.234", "1,234", "0.234", "1 234", "NA", "true"),
    *("x", "１２", "1e+5", "12E3", "inf", "9" * 19, "1" * 19, "-" + "9" * 19, "1" * 16, "'=1"),
]


def outcome(source, target, **options):
    """What a conversion writes, warns of or raises."""
    with warnings_allowed() as caught:
        try:
            geoquad.convert(source, target, overwrite=True, **options)
        except geoquad.GeoquadError as error:
            return str(error)
    said = sorted(str(each.message) for each in caught)
    if target.suffix == ".parquet":
        table = pq.read_table(target)
        return said, table.schema.types, table.schema.metadata, repr(table.to_pydict())
    if target.suffix in (".gpkg", ".fgb"):
        with warnings_allowed():
            geoquad.convert(target, back := target.with_name("back.parquet"), overwrite=True)
        return said, repr(pq.read_table(back).to_pydict()), pq.read_schema(back).metadata
    return said, target.read_bytes()


def assert_same_in_batches(sources, target, shrink, **options):
    whole = [outcome(each, target, **options) for each in sources]
    shrink()
    for source, expected in zip(sources, whole, strict=True):
        assert outcome(source, target, **options) == expected, source.name
    return whole


def test_a_property_has_one_type_whichever_batch_shows_it(tmp_path, small_batches):
    rng = random.Random(1)
    choices = {f"c{k}": rng.sample(VALUES, rng.randint(1, 3)) for k in range(150)}
    rows = [
        {k: rng.choice(x) for k, x in choices.items() if int(k[1:]) % 2 or rng.random() < 0.5}
        for _ in range(9)
    ]
    features = [feature(point(n, 1), each) for n, each in enumerate(rows)]
    features[-1]["id"] = "late"
    source = save(tmp_path / "a.geojson", collection(*features))
    assert_same_in_batches([source], tmp_path / "b.parquet", small_batches)
    assert len(list(geoquad.scan(source).batches())) >= 4


@pytest.mark.slow
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_csv_column_has_one_type_whichever_batch_shows_it(tmp_path, small_batches, separator):
    rng, sources = random.Random(separator), []
    for number, width in enumerate([200, *[2] * 12]):
        choices = [rng.sample(CELLS, rng.randint(1, 3)) for _ in range(width)]
        table = pd.DataFrame({f"c{k}": rng.choices(x, k=9) for k, x in enumerate(choices)})
        table = table.assign(lon=[*"12345678", rng.choice(["9", "9.5", "9,5"])], lat=1)
        sources.append(save(tmp_path / f"{number}.csv", table.to_csv(sep=separator, index=False)))
    assert_same_in_batches(sources, tmp_path / "b.parquet", small_batches)
    with warnings_allowed():
        assert len(list(geoquad.scan(sources[0]).batches())) == 5


@pytest.mark.slow
def test_awkward_files_convert_or_fail_alike(tmp_path, small_batches):
    files = [*(CASES / "files").iterdir(), *(CASES / "field").iterdir()]
    texts = [x for x in sorted(files) if "json" in x.suffix or x.suffix == ".csv"]
    small = [x for x in texts if x.stat().st_size < 5000]
    assert len(small) > 20
    assert_same_in_batches(small, tmp_path / "b.parquet", lambda: small_batches(1))


FEATURES = [
    feature(point(n, 2.5), {"tags": [{"type": "Feature"}, {"type": "Feature"}], "é": "ü" * n})
    for n in range(12)
]
LINES = [json.dumps(each, ensure_ascii=False) for each in FEATURES]
TEXT = json.dumps(collection(*FEATURES), ensure_ascii=False, indent=1)
FORMS = {
    "printed.geojson": TEXT,
    "utf16.geojson": TEXT.encode("utf-16"),
    "bom.geojson": (TEXT + "\x1a").encode("utf-8-sig"),
    "sorted.geojson": json.dumps(collection(*FEATURES), sort_keys=True),
    "unordered.json": [dict(reversed(x.items())) if n else x for n, x in enumerate(FEATURES)],
    "long_head.geojson": collection(*FEATURES, before=collection(*FEATURES[:3])),
    "two.json": "\n".join(json.dumps(collection(*x)) for x in (FEATURES[:7], FEATURES[7:])),
    "lines.json": "\r\n".join(LINES),
    "cr.geojsonl": "\r".join(LINES),
    "records.geojsons": "".join(f"\x1e{each}\n" for each in LINES),
    "jq.json": "\n".join(json.dumps(each, indent=2) for each in FEATURES),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_feature_arrives_once(tmp_path, small_batches, capsysbinary, name):
    small_batches()
    geoquad.convert(source := save(tmp_path / name, FORMS[name]), tmp_path / "b.geojson")
    assert exactly(load(tmp_path / "b.geojson")["features"]) == exactly(FEATURES)
    geoquad.convert(source, "-")
    assert json.loads(capsysbinary.readouterr().out) == load(tmp_path / "b.geojson")


@pytest.mark.parametrize("cut", range(30, len(TEXT), 401))
def test_a_fault_anywhere_has_the_line_that_python_gives_it(tmp_path, small_batches, cut):
    small_batches()
    at = TEXT.index("\n", cut)
    with pytest.raises(json.JSONDecodeError) as fault:
        json.loads(broken := TEXT[:at] + "\n@" + TEXT[at:])
    with pytest.raises(ReadError, match=f"^[^:]*a.geojson: line {fault.value.lineno} is not valid"):
        geoquad.convert(save(tmp_path / "a.geojson", broken), tmp_path / "b.parquet")
    with pytest.raises(ReadError, match="cut short"):
        geoquad.convert(save(tmp_path / "a.geojson", TEXT[:at]), tmp_path / "b.parquet")
    assert [each.name for each in tmp_path.iterdir()] == ["a.geojson"]


def test_a_trailing_comma_is_refused(tmp_path, small_batches):
    small_batches()
    with pytest.raises(ReadError, match="not valid JSON"):
        geoquad.convert(save(tmp_path / "a.json", f"[{','.join(LINES)},]"), tmp_path / "b.geojson")


def test_a_crs_at_the_end_holds_for_the_first_feature(tmp_path, small_batches, capsysbinary):
    small_batches()
    document = collection(*[feature(point(500000, 0))] * 12) | {"crs": "EPSG:32633"}
    geoquad.convert(save(tmp_path / "a.geojson", document), "-")
    first = json.loads(capsysbinary.readouterr().out)["features"][0]
    assert first["geometry"]["coordinates"] == pytest.approx([15, 0])
    late = "\n".join([*LINES, json.dumps(feature(point(1, 2), crs="EPSG:32633"))])
    with pytest.raises(geoquad.CRSError, match="only after features"):
        geoquad.convert(save(tmp_path / "a.geojsonl", late), "-")


@pytest.mark.parametrize("suffix", ["geojson", "csv", "gpkg", "fgb", "parquet", "shp"])
def test_a_writer_goes_by_the_last_row_too(tmp_path, small_batches, suffix):
    shapes = [None, None, *shapely.points(range(8), 1), shapely.MultiPoint([(1, 2, 3)])]
    times = pd.to_datetime([0] * 10 + [1], unit="us")
    last = " b" if suffix == "shp" else "\0"  # text that the format has to change
    columns = {"text": ["a"] * 10 + [last], "big": [1] * 10 + [2**63], "time": times}
    geopandas.GeoDataFrame(columns, geometry=shapes, crs=2154).to_parquet(tmp_path / "a.parquet")
    (whole,) = assert_same_in_batches(
        [tmp_path / "a.parquet"], tmp_path / f"b.{suffix}", small_batches
    )
    assert not isinstance(whole, str)


def test_row_ids_survive_batches(tmp_path, small_batches):
    small_batches()
    frame = geopandas.GeoDataFrame(
        {"fid": range(2, 22, 2)}, geometry=shapely.points(range(10), 0), crs=4326
    )
    frame.to_file(tmp_path / "a.gpkg")
    geoquad.convert(tmp_path / "a.gpkg", tmp_path / "b.gpkg")
    assert pyogrio.read_dataframe(tmp_path / "b.gpkg", fid_as_index=True).index.tolist() == [
        *frame.fid
    ]


def test_warnings_count_and_name_features_of_all_batches(tmp_path, small_batches):
    bow = {"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [1, 0], [0, 1], [0, 0]]]}
    shapes = [point(1000, 1)] * 3 + [point(1, 1), bow, point("x", 1)] * 3
    source = save(tmp_path / "a.geojson", collection(*map(feature, shapes)))
    (whole,) = assert_same_in_batches(
        [source], tmp_path / "b.geojson", small_batches, invalid="skip"
    )
    said = " ".join(whole[0])
    assert "skipped 3 invalid features (4, 7, 10): Self-intersection" in said
    assert "skipped 6 features with impossible coordinates (0, 1, 2, 5, 8, ...)" in said


@pytest.mark.parametrize("name", ["a.geojson", "a.geojsonl"])
def test_a_closed_pipe_stops_the_reading(tmp_path, small_batches, monkeypatch, name):
    class Head(io.BytesIO):
        def write(self, data):
            if self.tell() > 200:
                raise BrokenPipeError
            return super().write(data)

    small_batches()
    # The fault at the end would be an error if it were reached.
    text = "\n".join(LINES) + "\n{oops" if name.endswith("l") else TEXT[:-50]
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(head := Head()))
    with pytest.raises(BrokenPipeError):
        geoquad.convert(save(tmp_path / name, text), "-", format="geojsonl")
    assert json.loads(head.getvalue().splitlines()[0]) == FEATURES[0]
