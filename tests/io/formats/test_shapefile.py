import datetime

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import geoquad
from geoquad import CRSError, GeoquadWarning, ReadError, WriteError
from geoquad.io.formats.shapefile.code_page import CODE_PAGES
from tests.conftest import CASES
from tests.io.samples import (
    NAMES,
    SQUARES,
    assert_plots,
    contents,
    plots,
    save,
    warnings_allowed,
    zipped,
)


@pytest.fixture
def path(tmp_path):
    plots().to_file(tmp_path / "plots.shp")
    return tmp_path / "plots.shp"


def with_names(path, name, language, cpg=None):
    plots().assign(name="@" * 80).to_file(path)
    table = bytearray(path.with_suffix(".dbf").read_bytes())
    table[29] = language
    save(path.with_suffix(".dbf"), bytes(table).replace(b"@" * 80, name.ljust(80)))
    save(path.with_suffix(".cpg"), cpg) if cpg else path.with_suffix(".cpg").unlink()


def shorten(path, by):
    path.write_bytes(path.read_bytes()[:-by])


@pytest.mark.parametrize("gone", [".shx", ".cpg"])
def test_a_missing_helper_file_changes_nothing_and_none_is_made(path, gone):
    path.with_suffix(gone).unlink()
    before = contents(path.parent)
    assert_plots(geoquad.read(path))
    assert contents(path.parent) == before


def test_a_short_shx_loses_no_shape(path):
    shorten(path.with_suffix(".shx"), 8)
    assert_plots(geoquad.read(path))


def test_sidecars_are_found_in_any_case_under_any_name(path):
    for part in list(path.parent.iterdir()):
        part.rename(part.with_name(f"é a!b;c{part.suffix.title()}"))
    assert_plots(geoquad.read(path.with_name("é a!b;c.Shp")))


def test_a_zip_may_have_a_subfolder_and_clutter(path):
    members = {f"export\\{name.upper()}": each for name, each in contents(path.parent).items()}
    members |= {"__MACOSX/export/._PLOTS.SHP": b"x", "fields.csv": b"a,b", "readme.txt": b"x"}
    assert_plots(geoquad.read(zipped(path.with_name("a.ZIP"), members)))


def test_a_zip_of_two_layers_needs_a_choice(path):
    members = {f"{x}/{name}": each for x in "ab" for name, each in contents(path.parent).items()}
    archive = zipped(path.with_name("a.zip"), members)
    with pytest.raises(ReadError, match=r"a/plots.shp, b/plots.shp.*--layer"):
        geoquad.read(archive)
    assert_plots(geoquad.read(archive, layer="b/plots.shp"))


@pytest.mark.parametrize("suffix", [".shp", ".dbf"])
def test_a_part_that_is_cut_short_is_named(path, suffix):
    shorten(path.with_suffix(suffix), 20)
    with pytest.raises(ReadError, match=f"plots.shp: its {suffix} is cut short"):
        geoquad.read(path)


def test_a_dbf_from_another_version_is_refused(path):
    plots()[:2].to_file(path.with_name("old.shp"))
    path.with_name("old.dbf").replace(path.with_suffix(".dbf"))
    with pytest.raises(ReadError, match=r"3 shapes but its \.dbf has 2 rows"):
        geoquad.read(path)


def test_a_damaged_record_is_not_taken_for_null(path):
    content = bytearray(path.read_bytes())
    content[148:152] = (1000).to_bytes(4, "little")  # the first record's count of points
    with pytest.raises(ReadError, match="damaged"):
        geoquad.read(save(path, bytes(content)))


@pytest.mark.parametrize(("gone", "loss"), [(".dbf", "no attributes"), (".prj", "no CRS")])
def test_a_missing_part_is_announced(path, gone, loss):
    path.with_suffix(gone).unlink()
    with pytest.warns(GeoquadWarning, match=loss):
        assert len(geoquad.read(path)) == 3


def test_a_damaged_prj_needs_a_crs(path):
    save(path.with_suffix(".prj"), 'GEOGCS["cut')
    with pytest.raises(CRSError, match=r"\.prj"):
        geoquad.read(path)
    assert_plots(geoquad.read(path, crs=4326))


def test_rows_marked_as_deleted_are_announced(path):
    table = path.with_suffix(".dbf")
    save(table, table.read_bytes().replace(" Forêt".encode(), "*Forêt".encode()))
    with pytest.warns(GeoquadWarning, match="1 feature .*deleted"):
        frame = geoquad.read(path)
    assert frame["code"].tolist() == ["007", "100"]
    assert frame.geometry[1].equals(SQUARES[2])


def test_the_encoding_is_stated_or_given_and_never_guessed(path):
    plots().assign(name="Київ").to_file(path, encoding="cp1251")
    save(path.with_suffix(".cpg"), "ANSI 1251\r\n")
    assert geoquad.read(path)["name"][0] == "Київ"
    path.with_suffix(".cpg").unlink()
    assert geoquad.read(path, encoding="cp1251")["name"][0] == "Київ"
    plots().assign(name="Café").to_file(path, encoding="cp1252")
    for stated in ("UTF-8", ""):
        save(path.with_suffix(".cpg"), stated)
        with pytest.raises(ReadError, match=r"feature 0 .* not utf-8.*--encoding"):
            geoquad.read(path)
        assert geoquad.read(path, encoding="cp1252")["name"][0] == "Café"


@pytest.mark.parametrize(
    ("text", "encoding", "language", "cpg"),
    [
        ("Köln", "cp437", 0x0F, None),
        ("Łódź", "cp1250", 0xC8, None),
        ("Київ", "cp1251", 0xC9, None),
        ("Москва", "cp866", 0x65, None),
        ("Αθήνα", "cp737", 0x6A, None),
        ("Þórshöfn", "cp861", 0x67, None),
        ("Tromsø", "cp865", 0x66, None),
        ("İzmir", "cp857", 0x6B, None),
        ("Œuf €", "cp1252", 0x03, None),
        ("חיפה", "cp1255", 0x7D, None),
        ("القاهرة", "cp1256", 0x7E, None),
        ("เชียงใหม่", "cp874", 0x7C, None),
        ("東京", "cp932", 0x13, None),
        ("北京", "gbk", 0x4D, None),
        ("서울똠", "cp949", 0x4E, None),
        ("東區", "cp950", 0x4F, None),
        ("東區", "cp950", 0, "Big-5"),
        ("Łódź", "iso8859-2", 0, "88592"),
        ("Łódź", "iso8859-2", 0, "ISO 8859-2"),
        ("Café", "iso8859-1", 0, "88591"),
        ("Москва", "cp866", 0, "OEM 866"),
        ("Москва", "cp1251", 0, "Windows 1251"),
        ("Łódź", "iso8859-2", 0, "28592"),
        ("Київ", "utf-8", 0x57, None),
        ("Київ", "utf-8", 0x03, None),
        ("Café", "cp1252", 0x57, None),
        ("Café", "cp1252", 0x57, "System"),
        ("模", "gbk", 0x4D, None),  # its bytes are valid UTF-8 as well
    ],
)
def test_a_language_byte_or_any_spelling_states_the_encoding(path, text, encoding, language, cpg):
    with_names(path, text.encode(encoding), language, cpg)
    assert geoquad.read(path)["name"].tolist() == [text] * 3


def test_language_bytes_mean_what_they_do_to_gdal(path):
    with_names(path, b"\xe4\xb1\x9b\xe6", 0)
    table, compared = bytearray(path.with_suffix(".dbf").read_bytes()), 0
    for table[29], page in CODE_PAGES.items():
        save(path.with_suffix(".dbf"), bytes(table))
        with warnings_allowed():
            if pyogrio.read_info(path)["encoding"] != "UTF-8" or page.startswith("mac"):
                continue  # GDAL does not know it
            theirs = pyogrio.raw.read(path)[3][0][0]
        if table[29] != 0x57:  # which GDAL takes for ISO 8859-1
            assert b"\xe4\xb1\x9b\xe6".decode(page, "ignore") == theirs, hex(table[29])
            compared += 1
    assert compared > 50


def test_a_letter_cut_in_half_is_told_from_another_encoding(path):
    with_names(path, ("a" + "é" * 40).encode()[:80], 0)
    with pytest.warns(GeoquadWarning, match="half a letter"):
        assert geoquad.read(path)["name"][0] == "a" + "é" * 39
    with_names(path, "Café".rjust(80, "a").encode("cp1252"), 0)
    with pytest.raises(ReadError, match="--encoding"):
        geoquad.read(path)


@pytest.mark.filterwarnings("ignore:.*read as text")
@pytest.mark.parametrize(
    ("values", "old", "new", "expected"),
    [
        ([777, 2, 3], b"777", b"n/a", "n/a"),
        ([1.5, 2, 3], b"1.5", b"1,5", 1.5),
        ([2**62 + 1, 2, 3], b"", b"", 2**62 + 1),
        (["20240231"] * 3, b"\0C", b"\0D", "20240231"),
    ],
)
def test_values_that_gdal_would_change_are_kept(path, values, old, new, expected):
    plots()[["geometry"]].assign(v=values).to_file(path)
    save(path.with_suffix(".dbf"), path.with_suffix(".dbf").read_bytes().replace(old, new))
    assert geoquad.read(path)["v"].tolist()[0] == expected


@pytest.mark.parametrize("reversed_rings", [range(7), range(4), range(4, 7), [0], []])
def test_rings_wound_the_other_way_keep_any_number_of_holes(path, reversed_rings):
    def squares(*boxes):
        return [shapely.box(*each).exterior for each in boxes]

    yard = squares((0, 0, 90, 30), (10, 10, 20, 20), (40, 10, 50, 20), (60, 5, 85, 25))
    island = squares((62, 7, 83, 23), (65, 10, 70, 20), (75, 10, 80, 20))
    shape = shapely.MultiPolygon([(each[0], each[1:]) for each in (yard, island)])
    geopandas.GeoSeries([SQUARES[0], shape], crs=32633).to_file(path)
    content, size = path.read_bytes(), 7 * 5 * 16
    rings = np.frombuffer(content[-size:]).reshape(7, 5, 2).copy()
    rings[[*reversed_rings]] = rings[[*reversed_rings], ::-1]
    first, found = geoquad.read(save(path, content[:-size] + rings.tobytes())).geometry
    assert first.equals(SQUARES[0])
    assert found.is_valid and found.equals(shape)


def test_rings_with_a_vertex_that_is_no_number_are_read_as_they_are(path):
    holed = shapely.box(0, 0, 9, 9).difference(shapely.box(1, 1, 2, 2))
    geopandas.GeoSeries([holed], crs=32633).to_file(path)
    xy = np.frombuffer(path.read_bytes()[-160:]).reshape(10, 2).copy()
    xy[1:3, 0] = np.nan
    found = geoquad.read(save(path, path.read_bytes()[:-160] + xy.tobytes())).geometry
    assert np.isnan(shapely.get_coordinates(found)).sum() == 2


@pytest.mark.parametrize("text", ["é" * 128, "a\0b", ["tag"] * 50])
def test_text_that_does_not_fit_is_refused(tmp_path, text):
    frame = plots().assign(note=[None, text, None])
    with pytest.raises(WriteError, match=r"feature 1 .*'note'.*\.gpkg.*--columns"):
        geoquad.write(frame, tmp_path / "a.shp")
    assert not contents(tmp_path)
    geoquad.convert(frame, tmp_path / "a.shp", columns=["name", "code"])
    assert_plots(geoquad.read(tmp_path / "a.shp"))


def test_one_bad_letter_does_not_overturn_a_stated_encoding():
    with pytest.warns(GeoquadWarning, match="in 1 value"):
        frame = geoquad.read(CASES / "field" / "one-rare-character.zip")
    assert frame.iloc[:2, 0].tolist() == ["中山里", "民生里"]


def test_gdal_reads_the_values_that_were_written(tmp_path):
    columns = {
        "tiny": [1.2345678901234567e-20, 0.1 + 0.2, 1e300],
        "big": [2**53 + 1, -1, 0],
        "flag": [True, False, True],
        "day": [datetime.date(2021, 2, 28)] * 3,
    }
    geoquad.write(plots(2154).assign(**columns), tmp_path / "a.shp")
    theirs = geopandas.read_file(tmp_path / "a.shp")
    theirs["day"] = pd.to_datetime(theirs["day"]).dt.date
    for frame in (theirs, geoquad.read(tmp_path / "a.shp")):
        assert frame[[*columns, "name"]].to_dict("list") == {**columns, "name": NAMES}
        assert frame.crs == "EPSG:2154"


def test_one_warning_says_all_that_changed(tmp_path):
    frame = plots().assign(population_2020=1, population_2021=2, text="é" * 127, tags=[["a"]] * 3)
    with pytest.warns(GeoquadWarning) as caught:
        geoquad.write(frame, tmp_path / "a.shp")
    (message,) = [str(each.message) for each in caught]
    assert all(x in message for x in ("population_2021 as populati_1", "JSON text"))
    row = geopandas.read_file(tmp_path / "a.shp").iloc[0]
    assert row[["population", "populati_1", "text", "tags"]].tolist() == [1, 2, "é" * 127, '["a"]']


def test_points_and_polygons_together_are_refused(tmp_path):
    with pytest.raises(WriteError, match="Point, Polygon"):
        geoquad.write(geopandas.GeoSeries([shapely.Point(1, 2), SQUARES[0]]), tmp_path / "a.shp")
    assert not contents(tmp_path)


def test_points_join_multipoints_and_gain_a_height(tmp_path):
    shapes = geopandas.GeoSeries.from_wkt(["POINT (1 2)", "MULTIPOINT Z (3 4 5)"], crs=4326)
    with pytest.warns(GeoquadWarning, match="became a MultiPoint.*missing Z became 0"):
        geoquad.write(shapes, tmp_path / "a.shp")
    written = geopandas.read_file(tmp_path / "a.shp").geometry.to_wkt().tolist()
    assert written == ["MULTIPOINT Z ((1 2 0))", "MULTIPOINT Z ((3 4 5))"]
