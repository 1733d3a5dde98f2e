"""A condition means what its writer meant, in every format, or is refused."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import time
from decimal import Decimal

import geopandas
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import shapely

import geoquad
from geoquad import GeoquadWarning, OptionError
from tests.io.samples import collection, feature, point, save, warnings_allowed


def rows(**columns):
    table = pd.DataFrame(columns).assign(row=lambda x: range(len(x)))
    return geopandas.GeoDataFrame(table, geometry=[shapely.Point(5, 52)] * len(table), crs=4326)


@pytest.fixture
def kept(tmp_path):
    def convert(source, where):
        path = tmp_path / "kept.parquet"
        geoquad.convert(source, path, where=where, columns=["row"], overwrite=True)
        return pq.read_table(path)["row"].to_pylist()

    return convert


@pytest.mark.parametrize("suffix", ["csv", "geojson", "gpkg", "parquet"])
def test_numbers_and_times_are_compared_as_such_in_every_format(tmp_path, kept, suffix):
    times = pd.to_datetime(["2024-01-31 08:00", "2024-01-31 20:00", None])
    frame = rows(pop=["12000", "900", "unknown"], t=times, local=times.tz_localize("Asia/Tokyo"))
    with warnings_allowed():
        geoquad.write(frame, path := tmp_path / f"a.{suffix}")
    for where, expected in ("pop > 5000", [0]), ("NOT pop > 5000", [1]), ("pop / 2 < 500", [1]):
        with pytest.warns(GeoquadWarning, match=r"'unknown'.* 1 feature \(2\)"):
            assert kept(path, where) == expected
    assert kept(path, "pop IS 900") == kept(path, "CASE pop WHEN 900 THEN 1 END") == [1]
    assert kept(path, "pop <> 900") == kept(path, "pop NOT IN (900, 1.5)") == [0, 2]
    assert kept(path, "t > '2024-01-31 12:00'") == kept(path, "local > '2024-01-31 12:00'") == [1]
    assert kept(path, "t IN ('2024-01-31 08:00', '2024/02/01')") == [0]
    assert kept(path, "pop IN ('unknown', '2024-01-31', '900')") == [1, 2]
    assert kept(path, "local = '2024-01-31T12:00+01:00'") == [1]
    assert kept(path, "t > TIMESTAMP '2024-01-31 12:00' AND t > DATE '2024-01-31'") == [1]
    assert kept(path, "local < t AND t < CURRENT_DATE") == [0, 1]
    assert kept(path, "time(t) > '9:30' AND strftime('%Y', t) = 2024") == [1]


@pytest.mark.parametrize(
    "where",
    [
        *("n < 2 || n > 50", "(n < 2) || (n > 50)", "name = 'a' || 'b'", "ok || n > 5"),
        *("name == 'a' | name == 'b'", "n = 1 | 5", "n > 2 & n < 10", "n > 2 & ok"),
        *("n > 2 && n < 10", "2 < n < 10", "1 = n = 1"),
    ],
)
def test_another_languages_operator_is_refused_and_the_sql_is_shown(kept, where):
    with pytest.raises(OptionError, match=r"a OR b .* a AND b .* 2 < n AND n < 10"):
        kept(rows(name=[*"abc"], n=[1, 5, 70], ok=[True, False, False]), where)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("n = 1 OR 5", r"IN \(1, 2\)"),
        ("name = 'a' OR name", "is no condition"),
        ("name IN ['a', 'b']", "round brackets"),
        ("n <> NULL", "IS NOT NULL"),
        ("n > sum(n) / 2", "one row's values"),
        ("addr.street = 'a'", '"addr.street"'),
        ("name COLLATE NOCASE = 'A'", "ILIKE"),
        ("ok = 'yes'", "a number with 'yes'"),
        ("n > 'many'", "a number with 'many'"),
        ("pop > 5000", "a number with '12,000'.*replace"),
        ("pop = 12000", "a number with '12,000'.*replace"),
        ("day > '2024-01-15'", "a date with '31/01/2024'"),
        ("day > '15/01/2024'", "a date with '31/01/2024'"),
        ("t > 2020", "Write dates as"),
        ("t - 1 > '2020-01-01'", "Write dates as"),
        ("t > '12:00'", "a date with '12:00'"),
        ("t > 31/01/2024", "single quotes"),
    ],
)
def test_a_condition_with_no_sure_meaning_is_refused(kept, where, words):
    columns = {"pop": ["12,000"], "day": ["31/01/2024"], "t": pd.to_datetime(["2024-01-31"])}
    with pytest.raises(OptionError, match=words):
        kept(rows(name=["a"], n=[1], ok=[True], **columns), where)


def test_the_cures_for_odd_numbers_and_dates_work(kept):
    frame = rows(pop=["12,000", "900"], high=["12 m", "9"], day=["31/01/2024", "01/02/2024"])
    assert kept(frame, "replace(pop, ',', '') > 5000") == [0]
    assert kept(frame, "CAST(high AS REAL) > 10") == [0]
    assert kept(frame, "CAST(row AS TEXT) || pop = '1900' AND CAST(3 / 2 AS INTEGER) = 1") == [1]
    reordered = "substr(day, 7) || substr(day, 3, 4) || substr(day, 1, 2)"
    assert kept(frame, f"{reordered} > '2024-01-31'") == [1]


def test_a_value_of_any_type_equals_its_own_digits(kept):
    frame = rows(
        p=np.array([0.1, 0.3, 0.7], "f4"),
        d=[Decimal("0.1"), Decimal("0.3"), Decimal("0.7")],
        big=np.array([2**53, 2**53 + 1, 2**64 - 1], "u8"),
        ok=[True, False, False],
        at=[time(9), time(12), None],
        stay=pd.to_timedelta([1, 2, 30], "h"),
        use=pd.Categorical(["a", "b", None]),
    )
    for name in "pd":
        found = [kept(frame, f"{name} {test}") for test in ("= 0.1", "<= 0.3", "IN (0.7, 2)")]
        assert found == [[0], [0, 1], [2]]
    assert kept(frame, f"big = {2**53 + 1} OR big = {2**64 - 1}") == [1, 2]
    assert kept(frame, "big > -1 AND big > 0.5") == [0, 1, 2]
    assert kept(frame, "ok = 'true'") == kept(frame, "ok") == kept(frame, "use <> 'b'") == [0]
    assert kept(frame, "at = '12:00'") == kept(frame, "stay BETWEEN '1:30' AND '24:00'") == [1]
    assert kept(frame, "row / 2 = 0.5") == [1]


def test_two_columns_of_text_are_ordered_as_what_they_hold(kept):
    frame = rows(a=["12000", "900"], b=["5000", "5000"], x=["1.10", "b"], y=["1.1", "b"])
    assert (kept(frame, "a > b"), kept(frame, "x = y")) == ([0], [1])


def test_mixed_values_and_objects(tmp_path, kept):
    values = [{"n": 12, "tags": {"use": "farm", "n": 9}}, {"n": "9", "tags": {"n": "10"}}]
    features = [feature(point(0, 0), x | {"row": k}) for k, x in enumerate(values)]
    path = save(tmp_path / "a.geojson", collection(*features))
    assert kept(path, "n > 10") == kept(path, "json_extract(tags, '$.use') = 'farm'") == [0]
    assert kept(path, "n = '9'") == kept(path, "tags ->> 'n' > 9") == [1]


PLAIN_SQL = [
    *("n IS NULL OR x IS NOT NULL", "NOT (n > 3 AND x < 0.5)", "n NOT BETWEEN 2 AND 5", "n"),
    *("n NOT IN (1, -2, 3.0)", "n NOT IN (1, NULL)", "n IN (m, m + 1)", "n IS m", "n != m"),
    *("(n > 2) IS NOT TRUE", "n * m - 2 > -x", "x / m > 0.2", "n % 3 = 1", "n & 4", "n IN ()"),
    *("n IS NOT m + 1", "n IS DISTINCT FROM 2", "s IS 'b'", "t IS NOT s"),
    *("s NOT LIKE 'a_%'", "s LIKE '%!%' ESCAPE '!'", "s GLOB '[ab]*'", "s >= 'b'", "s < t"),
    *("s || '-' || t = 'ab-b'", "substr(s, -1) = upper(t) OR length(trim(s)) = 1", "s = ''"),
    *("coalesce(n, m, 0) > 3", "CASE m WHEN 1 THEN x WHEN 2 THEN 1 ELSE n END > 0.5", "1 = 1"),
    *("iif(n > 2, s, t) = 'b'", "instr(s, t) > 0", "round(x, 1) = 0.5", "max(n, m) = abs(-4)"),
    *("CAST(x * 10 AS INTEGER) = 3", "typeof(n + m) = 'integer'", "nullif(n, 2) > 1"),
    *("[end] > 2 AND `left` < 5", "end + year + date + count + range + value + type > 20"),
]


def test_plain_sql_keeps_the_rows_that_sqlite_does(kept):
    rng = np.random.default_rng(0)
    words = ["end", "left", "year", "date", "count", "range", "value", "type"]
    columns = {name: pd.array(rng.integers(0, 7, 80)) for name in ["n", "m", *words]}
    columns |= {name: rng.choice(["ab", "b", "aB", "a%", ""], 80) for name in "st"}
    table = pd.DataFrame(columns).assign(x=rng.random(80))
    frame = rows(**table.mask(rng.random(table.shape) < 0.1))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("PRAGMA case_sensitive_like = ON")
        frame.drop(columns="geometry").to_sql("a", database)
        for where in [*PLAIN_SQL, " OR ".join(f"n = {k}" for k in range(3, 900))]:
            expected = [row for (row,) in database.execute(f"SELECT row FROM a WHERE {where}")]
            assert kept(frame, where) == expected, where


@pytest.mark.slow
def test_sqlglot_is_not_imported_without_a_condition(tmp_path):
    save(tmp_path / "a.geojson", collection(feature(point(0, 0))))
    program = "import geoquad, sys; geoquad.convert('a.geojson', 'b.csv'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert "geoquad.io.conversion.steps" in modules and "sqlglot" not in modules
