"""Workbooks that other libraries wrote."""

import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import geoquad
from geoquad import GeoquadWarning, ReadError
from tests.io.samples import exactly, save, warnings_allowed, zipped

WHEN = datetime(2019, 6, 14, 9, 30)


def workbook(path, rows, number_format=None, corner=(0, 0)):
    """Text is written as text cells. The format is that of the last column."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        style = number_format and book.add_format({"num_format": number_format})
        for r, row in enumerate(rows):
            for c, value in enumerate(row):
                put = sheet.write_string if isinstance(value, str) else sheet.write
                put(r + corner[0], c + corner[1], value, style if r and c == len(row) - 1 else None)
    return path


def with_column(tmp_path, cells, number_format=None):
    rows = [["lon", "lat", "v"], *([5, 52, cell] for cell in cells)]
    return workbook(tmp_path / "a.xlsx", rows, number_format)


@pytest.mark.parametrize(
    "cells",
    [
        ["1.10", "1.1"],
        ["10000", "20000"],
        ["'=1", "NA"],
        [True, False],
        [3, None],
        [0.1, 1e20],
        [7, "007", True],
    ],
)
def test_a_cell_keeps_its_type(tmp_path, cells):
    found = geoquad.read(with_column(tmp_path, cells)).v.tolist()
    assert exactly([None if pd.isna(each) else each for each in found]) == exactly(cells)


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        ([WHEN, datetime(2019, 6, 15)], "d.m.yyyy h.mm"),
        ([WHEN], r"dd.mm.yyyy\ h\:mm"),
        ([WHEN], "dd/mm/yyyy"),
        ([date(2019, 6, 14)], "m/d;@"),
        ([time(9, 30)], "h:mm"),
        ([timedelta(hours=30), timedelta(hours=2)], "[hh]:mm:ss"),
    ],
)
def test_times_survive_their_display_format(tmp_path, cells, shown):
    path = with_column(tmp_path, cells, shown)
    assert geoquad.read(path).v.tolist() == cells
    for suffix in "geojson", "csv", "gpkg", "shp", "xlsx":
        with warnings_allowed():
            geoquad.convert(path, tmp_path / f"b.{suffix}")
        first = geoquad.read(tmp_path / f"b.{suffix}").v[0]
        assert str(first).replace("T", " ") == str(cells[0])


@pytest.mark.parametrize("form", ["1904", "iso dates", "another prefix"])
def test_any_form_of_workbook_keeps_its_dates(tmp_path, form):
    book = openpyxl.Workbook(iso_dates=form == "iso dates")
    book.active.append(["lat", "lon", "sampled"])
    book.active.append([46.2, 7.4, WHEN])
    if form == "1904":
        book.epoch = datetime(1904, 1, 1)
    book.save(path := tmp_path / "a.xlsx")
    if form == "another prefix":
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        index = members["xl/workbook.xml"].replace(b"xmlns:r=", b"xmlns:rel=")
        zipped(path, members | {"xl/workbook.xml": index.replace(b" r:id", b" rel:id")})
    assert geoquad.read(path).sampled.tolist() == [WHEN]


def test_na_among_numbers_is_null(tmp_path):
    with pytest.warns(GeoquadWarning, match="NA.*: v"):
        assert geoquad.read(with_column(tmp_path, [5, "n/a"])).v.tolist() == [5, pd.NA]


def test_an_error_is_not_taken_for_an_empty_cell(tmp_path):
    book = openpyxl.Workbook()
    for row in ["lon", "lat", "v"], [5, 52, "#DIV/0!"], [5, 52, 1], ["#VALUE!", "#VALUE!", 2]:
        book.active.append(row)
    assert book.active["C2"].data_type == "e"
    book.save(path := tmp_path / "a.xlsx")
    with pytest.warns(GeoquadWarning, match="row 4 has '#VALUE!'"):
        assert geoquad.read(path, invalid="skip").v.tolist() == ["#DIV/0!", 1]


def test_a_number_typed_as_text_among_numbers_is_told_of(tmp_path):
    with pytest.warns(GeoquadWarning, match="stored as text.*: v"):
        assert geoquad.read(with_column(tmp_path, [35, "1,200"])).v.tolist() == [35, "1,200"]


def test_a_table_may_lie_anywhere_and_a_fault_names_its_row(tmp_path):
    rows = [
        ["Survey"],
        [],
        [2024, "lat", "N/S", "lon"],
        [1, 33.5, "S", "7,5"],
        [],
        [2, 1, "N", "?"],
    ]
    path = workbook(tmp_path / "a.xlsx", rows, corner=(3, 2))
    with pytest.raises(ReadError, match=r"row 9 has '\?' as its lon"):
        geoquad.read(path)
    with pytest.warns(GeoquadWarning, match="row 9"):
        frame = geoquad.read(path, invalid="skip")
    assert frame.to_wkt().to_dict("list") == {
        "2024": [1],
        "N/S": ["S"],
        "geometry": ["POINT (7.5 -33.5)"],
    }


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["lon", "lat"])
        sheet.write("XFD1048576", "x")
    with pytest.raises(ReadError, match=r"XFD1048576.*stray cells"):
        geoquad.read(path)


def test_a_damaged_sheet_is_refused(tmp_path):
    with zipfile.ZipFile(path := with_column(tmp_path, range(9))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["xl/worksheets/sheet1.xml"] = members["xl/worksheets/sheet1.xml"][:-400]
    with pytest.raises(ReadError, match="damaged or cut short"):
        geoquad.read(zipped(tmp_path / "b.xlsx", members))
    with pytest.raises(ReadError, match="damaged or cut short"):
        geoquad.read(save(path, path.read_bytes()[:-100]))


def test_tracks_take_a_day_and_a_time_of_day_from_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["boat", "day", "at", "lon", "lat"])
    book.active.append([1, date(2024, 5, 1), time(23, 59), 4, 52])
    book.active.append([1, date(2024, 5, 2), time(0, 1), 4.001, 52])
    book.save(path := tmp_path / "a.xlsx")
    assert geoquad.tracks(path, id="boat", time=["day", "at"]).duration.tolist() == [120]
    assert geoquad.tracks(path, id="boat", time="day", max_gap="2D").duration.tolist() == [86_400]
