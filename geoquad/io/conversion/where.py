"""Which rows meet an SQL condition. SQLite decides, in memory, and may do nothing but read them."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from geoquad.errors import OptionError, first_few
from geoquad.io import jsontext
from geoquad.io.columns import is_binary, is_number, simplified, to_values
from geoquad.io.dataset import Column, Dataset, mentions
from geoquad.io.files.open import MOST_LISTED

KEY = "`geoquad row`"
LONGEST_VALUE = 2**27  # bytes; so that a function cannot be asked to fill the memory
EXAMPLE = (
    """Write one such as "population > 1000 AND name LIKE 'Saint%'", with text in single quotes"""
)
# Texts, names and comments, which are passed over, and the two things that are respelled.
RESPELLED = re.compile(
    r"""'[^']*'|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/|"((?:[^"]|"")*)"|\b(ILIKE)\b""", re.S | re.I
)
BARE_DATE = re.compile(r"(?<![\w.])\d{4}([-/])[01]\d\1[0-3]\d(?![\d.])")
AS_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})


class Condition:
    def __init__(self, text: object) -> None:
        if not isinstance(text, str) or not text.strip() or "\0" in text:
            raise OptionError(f"where must be an SQL condition, not {text!r}. {EXAMPLE}.")
        if date := BARE_DATE.search(RESPELLED.sub(" ", text)):
            raise OptionError(
                f"in the condition, {date[0]} would be arithmetic. Put a date in single quotes: "
                f"'{date[0]}'."
            )
        self.text = text
        self._sql = RESPELLED.sub(_respelled, text)
        # A view is parsed, but its names are not looked up. Only an expression fits both places.
        with self._database(EXAMPLE) as database:
            database.execute(f"CREATE VIEW a AS SELECT 1 WHERE ({self._sql}\n)")
            database.execute(f"CREATE VIEW b AS SELECT CASE WHEN {self._sql}\n THEN 1 END")

    @contextmanager
    def _database(self, cure: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(":memory:")) as database:
                yield database
        except sqlite3.Error as error:
            cause = str(error).rstrip(".")
            raise OptionError(f"the condition {self.text!r} fails: {cause}. {cure}.") from None

    def met_by(self, data: Dataset) -> NDArray[Any]:
        if not data.length and not data.columns:  # an empty file names none
            return np.zeros(0, bool)
        columns = {name: simplified(data.columns[name]) for name in self._names(data)}
        there = first_few(data.columns, MOST_LISTED) or "none"
        faults: list[str] = []
        with self._database(f"Text goes in single quotes. The columns are: {there}") as database:
            fields = [f"{KEY} INTEGER PRIMARY KEY"]
            for place, (name, column) in enumerate(columns.items()):
                fields.append(f"{_quoted(name)} {_affinity(column)}")
                if pa.types.is_date(kind := column.values.type) or pa.types.is_timestamp(kind):
                    order = partial(_in_time, getattr(kind, "tz", None), faults)
                    database.create_collation(f"time{place}", order)
                    fields[-1] += f" COLLATE time{place}"
            database.execute(f"CREATE TABLE features ({', '.join(fields)}) WITHOUT ROWID")
            rows = zip(range(data.length), *map(_values, columns.values()), strict=True)
            database.executemany(f"INSERT INTO features VALUES (?{', ?' * len(columns)})", rows)
            _confine(database)
            found = database.execute(f"SELECT {KEY} FROM features WHERE ({self._sql}\n)").fetchall()
        if faults:
            raise OptionError(
                f"the condition compares a date with {faults[0]!r}. Write dates as '2024-01-31' or "
                "'2024-01-31 12:00'."
            )
        met = np.zeros(data.length, bool)
        met[[row for (row,) in found]] = True
        return met

    def _names(self, data: Dataset) -> list[str]:
        """The columns that it may refer to. SQL cannot tell `name` from `NAME`."""
        alike: dict[bytes, list[str]] = {}
        for name in data.columns:
            if name and mentions(self.text, name):
                alike.setdefault(name.encode().lower(), []).append(name)
        chosen = []
        for names in alike.values():
            exact = [name for name in names if len(names) == 1 or name in self.text]
            if len(exact) != 1:
                raise OptionError(
                    f"the columns {first_few(names)} differ only in case, so a condition may name "
                    "just one of them, spelled exactly."
                )
            chosen += exact
        return chosen


def _respelled(found: re.Match[str]) -> str:
    """SQLite takes an unknown name in double quotes for text, but not one in backticks. It has no
    ILIKE, but it leaves the meaning of MATCH to us."""
    if found[1] is not None:
        return _quoted(found[1].replace('""', '"'))
    return "MATCH" if found[2] else found[0]


def _is_alike(pattern: Any, value: Any) -> bool | None:
    if pattern is None or value is None:
        return None
    return fnmatchcase(str(value).lower(), str(pattern).lower().translate(AS_GLOB))


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _confine(database: sqlite3.Connection) -> None:
    """From here on, one SELECT may read the rows and call built-in functions."""
    selects = iter([sqlite3.SQLITE_OK])

    def allowed(action: int, table: str | None, name: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_SELECT:
            return next(selects, sqlite3.SQLITE_DENY)
        reads = action == sqlite3.SQLITE_READ and table == "features"
        calls = action == sqlite3.SQLITE_FUNCTION and name != "load_extension"
        return sqlite3.SQLITE_OK if reads or calls else sqlite3.SQLITE_DENY

    for case in str.lower, str.upper:  # SQLite's own know only ASCII
        database.create_function(case.__name__, 1, partial(_recased, case), deterministic=True)
    database.create_function("date", 1, _date, deterministic=True)
    database.create_function("match", 2, _is_alike, deterministic=True)
    database.execute("PRAGMA case_sensitive_like = ON")  # as in ogr2ogr and PostgreSQL
    database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
    database.set_authorizer(allowed)


def _date(value: Any) -> str | None:
    """The day where the time was taken. SQLite's own gives that in UTC."""
    try:
        moment = datetime.now() if value == "now" else _moment(str(value), None)
    except ValueError:
        return None
    return moment.date().isoformat()


def _recased(case: Any, value: Any) -> Any:
    return case(value) if isinstance(value, str) else value


def _affinity(column: Column) -> str:
    """With these, `code = 75` finds the text '75', and `height > '9'` compares numbers."""
    kind = column.values.type
    if column.json or is_binary(kind):
        return ""
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "REAL"
    return "INTEGER" if is_number(kind) or pa.types.is_boolean(kind) else "TEXT"


def _values(column: Column) -> list[Any]:
    def held(value: Any) -> Any:
        if value is None or type(value) in (str, float, bool, bytes):
            return value
        if isinstance(value, int | Decimal):
            return value if isinstance(value, int) and abs(value) < 2**63 else float(value)
        if isinstance(value, list | dict):
            return jsontext.dumps(value).decode()
        return jsontext.plain(value)

    return list(map(held, to_values(column)))


@lru_cache(maxsize=16)
def _moment(text: str, zone: str | None) -> datetime:
    """A time with no zone is in the column's."""
    moment = datetime.fromisoformat(text.replace("/", "-"))
    local = pa.scalar(0, pa.timestamp("s", zone)).as_py().tzinfo if zone else UTC
    return moment if moment.tzinfo else moment.replace(tzinfo=local)


def _in_time(zone: str | None, faults: list[str], *texts: str) -> int:
    moments = []
    for text in texts:
        try:
            moments.append(_moment(text, zone))
        except ValueError:  # SQLite would lose an exception
            faults.append(text)
            return 0
    return (moments[0] > moments[1]) - (moments[0] < moments[1])
