"""Which rows meet a condition. Arrow does logic, comparison and arithmetic; SQLite, functions."""

import re
import sqlite3
from contextlib import closing, suppress
from datetime import datetime
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from geoquad._arrays import Mask
from geoquad.errors import OptionError, first_few
from geoquad.io import jsontext
from geoquad.io.columns import as_text, from_values, is_text, plain_typed, to_values
from geoquad.io.dataset import MOST_LISTED, Column, Dataset, Request
from geoquad.io.selection.compare import (
    NUMBER,
    Operand,
    common_kind,
    numbers,
    of_one_type,
    parse_time,
    read_as,
)
from geoquad.io.selection.where import OPERATORS, Condition

LONGEST_VALUE = 2**27  # bytes; so that a function cannot be asked to fill the memory
TIME = re.compile(r"\d[-/:]\d")  # what may be one, and so needs a comparison of its own
ORDERS = {exp.LT: "less", exp.LTE: "less_equal", exp.GT: "greater", exp.GTE: "greater_equal"}
ARITHMETIC = {exp.Add: "add_checked", exp.Sub: "subtract_checked", exp.Mul: "multiply_checked"}
EQUALITIES = exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In
TESTS = *EQUALITIES, *ORDERS, exp.Between, exp.Connector, exp.Not
COMPUTED = exp.Column, exp.Div, exp.DPipe, *ARITHMETIC, *TESTS


def met_by(
    condition: Condition, data: Dataset, request: Request, part: exp.Expr | None = None
) -> Mask:
    """The rows that meet it, or that `part` of it."""
    if not data.length and not data.columns:  # an empty file names none
        return np.zeros(0, bool)
    try:
        met = _Batch(data, request).truth(part or condition.tree)
    except (OptionError, sqlite3.Error, SqlglotError, pa.ArrowException, OverflowError) as error:
        raise condition.error(str(error).rstrip(".")) from None
    return np.asarray(met.fill_null(False))


class _Batch:
    def __init__(self, data: Dataset, request: Request) -> None:
        self._data, self._request = data, request

    def truth(self, node: exp.Expr) -> pa.Array:
        values = self._values(node)
        if not pa.types.is_boolean(values.type):
            cure = f"{node.sql()} is no condition. Compare it, as in use IN ('farm', 'barn')"
            values = pc.not_equal(read_as(NUMBER._replace(cure=cure), values, "."), 0)
        return values

    def _values(self, node: exp.Expr) -> pa.Array:
        match node:
            case exp.Paren():
                return self._values(node.this)
            case exp.Cast() if node.to.is_type(*exp.DataType.TEMPORAL_TYPES - {exp.DType.DATE}):
                return self._values(node.this)  # of which SQLite would keep only the year
            case exp.Column():
                return _comparable(self._column(node.name))
            case exp.Literal() | exp.Neg() if node.is_string or node.is_number:
                return pa.repeat(_literals([node])[0], self._data.length)
            case exp.Is() if node.expression == exp.Null() and not node.args.get("negate"):
                return self._values(node.this).is_null()
            case exp.Not():
                return pc.invert(self.truth(node.this))
            case exp.And() | exp.Or():
                join = pc.and_kleene if isinstance(node, exp.And) else pc.or_kleene
                return reduce(join, map(self.truth, node.flatten()))
            case exp.EQ() | exp.NEQ():
                same = self._compared("equal", node.this, self._operand(node.expression))
                return same if isinstance(node, exp.EQ) else pc.invert(same)
            case exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
                return self._compared(ORDERS[type(node)], node.this, self._operand(node.expression))
            case exp.Between():
                low, high = node.args["low"], node.args["high"]
                return self._values((node.this >= low) & (node.this <= high))
            case exp.NullSafeEQ() | exp.NullSafeNEQ():  # a IS b
                a, b = node.this, node.expression
                same = self._values(a.eq(b)).fill_null(False)
                same = pc.or_(same, self._values(a.is_(exp.Null()) & b.is_(exp.Null())))
                return same if isinstance(node, exp.NullSafeEQ) else pc.invert(same)
            case exp.Case() if node.this:  # CASE a WHEN b
                subject = (node := node.copy()).this.pop()
                for branch in node.args["ifs"]:
                    branch.set("this", subject.eq(branch.this))
            case exp.In():
                return self._among(node.this, node.expressions)
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Div():
                return self._arithmetic(node)
            case exp.DPipe():
                left, right = self._values(node.this), self._values(node.expression)
                if not (is_text(left.type) and is_text(right.type)):
                    raise OptionError(f"|| joins only text, as CAST(n AS TEXT) is. {OPERATORS}")
                return pc.binary_join_element_wise(left, right, pa.scalar("", left.type))
        return self._by_sqlite(node)

    def _column(self, name: str) -> Column:
        """In any letter case, unless several columns differ only in that."""
        columns = self._data.columns
        alike = [name] if name in columns else [x for x in columns if x.lower() == name.lower()]
        if len(alike) != 1:
            there = first_few(columns, MOST_LISTED) or "none"
            raise OptionError(
                f"no such column: {name}. Text goes in single quotes. The columns are: {there}"
            )
        return columns[alike[0]]

    def _operand(self, node: exp.Expr) -> Operand:
        return Operand(self._values(node), is_constant=not node.find(exp.Column))

    def _among(self, node: exp.Expr, items: list[exp.Expr]) -> pa.Array:
        are_plain_text = all(x.is_string and not TIME.search(x.name) for x in items)
        if are_plain_text or all(x.is_number for x in items):
            return self._compared("is_in", node, Operand(_literals(items), is_constant=True))
        tests = (self._compared("equal", node, self._operand(item)) for item in items)
        return reduce(pc.or_kleene, tests)

    def _compared(self, test: str, node: exp.Expr, other: Operand) -> pa.Array:
        """A word among numbers or times equals none of them, and has no place in their order."""
        sides, orders = [self._operand(node), other], test in ORDERS.values()
        given = [side.values for side in sides]
        read = given
        if kind := common_kind(sides, orders):
            types = [x.type for x in given]
            is_typed = any(pa.types.is_boolean(x) or pa.types.is_temporal(x) for x in types)
            constant = "." if orders or is_typed else kind.lookalike
            cell = r"\d" if orders else kind.lookalike
            read = [read_as(kind, x.values, constant if x.is_constant else cell) for x in sides]
        left, right = of_one_type(*read)
        if orders:
            self._note_text(given, read)
            return getattr(pc, test)(left, right)
        known = given[0].is_valid()
        if test == "is_in":
            return pc.if_else(known, pc.is_in(left, right.drop_null()), None)
        known = pc.and_(known, given[1].is_valid())
        return pc.if_else(known, pc.equal(left, right).fill_null(False), None)

    def _arithmetic(self, node: exp.Binary) -> pa.Array:
        given = [self._values(node.this), self._values(node.expression)]
        read = [read_as(NUMBER, values, r"\d") for values in given]
        self._note_text(given, read)
        if type(node) in ARITHMETIC and all(pa.types.is_integer(x.type) for x in read):
            return pc.call_function(ARITHMETIC[type(node)], read)
        left, right = (values.cast(pa.float64(), safe=False) for values in read)
        if type(node) in ARITHMETIC:
            return pc.call_function(ARITHMETIC[type(node)], [left, right])
        return pc.divide(left, pc.if_else(pc.equal(right, 0), None, right))

    def _note_text(self, given: list[pa.Array], read: list[pa.Array]) -> None:
        for before, after in zip(given, read, strict=True):
            if len(rows := np.flatnonzero(pc.and_(before.is_valid(), after.is_null()))):
                self._request.note(
                    "the condition took a word among numbers or times, such as {example}, for a "
                    "missing value in {features}",
                    self._data.positions(rows),
                    repr(before[rows[0]].as_py()),
                )

    def _by_sqlite(self, node: exp.Expr) -> pa.Array:
        """A function, LIKE, IS or CASE. It gets values, and there is no table or file to read."""
        arguments: list[list[object]] = []

        def bound(part: exp.Expr) -> exp.Expr:
            if not isinstance(part, COMPUTED):
                return part
            column = Column(self._values(part))
            is_time = pa.types.is_temporal(column.values.type)
            arguments.append(to_values(as_text(column) if is_time else column))
            return exp.var(f"?{len(arguments)}")

        sql = "SELECT " + node.transform(bound).sql("sqlite", unsupported_level=ErrorLevel.RAISE)
        with closing(sqlite3.connect(":memory:")) as database:
            for case in str.lower, str.upper:  # SQLite's own know only ASCII
                database.create_function(case.__name__, 1, partial(_recased, case.__name__))
            database.create_function("date", 1, _local_day)
            database.execute("PRAGMA case_sensitive_like = ON")  # as in ogr2ogr and PostgreSQL
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
            rows = zip(*arguments, strict=True) if arguments else [()] * self._data.length
            return _comparable(from_values([database.execute(sql, x).fetchone()[0] for x in rows]))


def _literals(nodes: list[exp.Expr]) -> pa.Array:
    if all(node.is_string for node in nodes):
        return pa.array([node.name for node in nodes], pa.large_string())
    return numbers([node.to_py() for node in nodes])


def _comparable(column: Column) -> pa.Array:
    """Lists and objects are JSON text, and mixed values are text. NaN is missing."""
    kind = (column := plain_typed(column)).values.type
    if column.json or pa.types.is_nested(kind) or pa.types.is_time(kind):
        plain = map(jsontext.plain, to_values(column))
        texts = [x if isinstance(x, str | None) else jsontext.dumps(x).decode() for x in plain]
        return pa.array(texts, pa.large_string())
    values = column.values
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_decimal(kind) or pa.types.is_float32(kind):
        # By way of its digits, a 0.1 of these types equals the 0.1 in a condition.
        values = values.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_nan(values), None, values)
    return values.cast(pa.large_string()) if is_text(kind) else values


def _recased(case: str, value: str | float | None) -> str | float | None:
    return getattr(value, case)() if isinstance(value, str) else value


def _local_day(value: object) -> str | None:
    """The day where the time was taken. SQLite's own gives that in UTC."""
    with suppress(ValueError):
        return (datetime.now() if value == "now" else parse_time(str(value))).date().isoformat()
    return None
