"""Columns of Python values as Arrow arrays, and back, with no value retyped on the way."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from geoquad._arrays import Floats
from geoquad.io import jsontext
from geoquad.io.dataset import ArrowArray, Column, JsonArray, pickable

EXACT_INTEGERS = 2**53  # a float holds every integer up to here
NULL = type(None)
SCALARS = {str: pa.large_string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
INFERRED = (date, datetime, time, timedelta, Decimal, bytes)


def from_values(values: list[Any]) -> Column:
    """The plainest column that gives these values back."""
    kinds = set(map(type, values)) - {NULL}
    try:
        if not kinds:
            return Column(pa.nulls(len(values), pa.large_string()))
        if kinds == {int, float}:
            if all(abs(each) <= EXACT_INTEGERS for each in values if type(each) is int):
                whole = not any(each.is_integer() for each in values if type(each) is float)
                return Column(pa.array(values, pa.float64()), whole=whole)
        elif kinds <= {list, tuple}:
            inner = set(map(type, chain.from_iterable(filter(None, values)))) - {NULL}
            if len(inner) == 1 and (item := SCALARS.get(inner.pop())):
                return Column(pa.array(values, pa.list_(item)))
        elif len(kinds) == 1:
            (kind,) = kinds
            if kind in SCALARS:
                return Column(pa.array(values, SCALARS[kind]))
            if issubclass(kind, INFERRED) and _share_a_zone(values):
                return Column(pa.array(values))
    except (OverflowError, pa.ArrowException):  # such as an integer past 64 bits
        pass
    return _json_column(values)


def _share_a_zone(values: Sequence[object]) -> bool:
    return len({getattr(each, "tzinfo", None) for each in values if each is not None}) == 1


def _json_column(values: Sequence[object]) -> Column:
    texts = [None if each is None else jsontext.dumps(each) for each in values]
    return Column(pa.array(texts, pa.large_string()), json=True)


def type_sample(values: JsonArray) -> JsonArray:
    """A few of these JSON values, from which `from_values` makes the type that it would of all.

    So a batch that follows its whole column's sample gets that column's type.
    """
    kinds = dict(zip(map(type, values), values, strict=True))
    found = [each for kind, each in kinds.items() if kind not in (list, int)]
    if int in kinds:
        integers = [each for each in values if type(each) is int]
        found += min(integers), max(integers)
    if float in kinds:
        found += islice((x for x in values if type(x) is float and x.is_integer()), 1)
    if list in kinds:
        found.append(type_sample([x for each in values if type(each) is list for x in each]))
    return found


def spread(column: Column, rows: list[int], length: int) -> Column:
    """A column with values for only these rows, as one with nulls for the rest."""
    if len(rows) == length:
        return column
    places = np.full(length, -1)
    places[rows] = np.arange(len(rows))
    values = column.values.take(pa.array(places, mask=places < 0))
    return replace(column, values=values)


def repeated(text: str | None, length: int) -> pa.Array:
    return pa.repeat(pa.scalar(text, pa.large_string()), length)


def filled_out(table: pa.Table, names: list[str]) -> list[ArrowArray]:
    """The columns of these names, with an empty one for each that was not read."""
    return [table[name] if name in table.column_names else pa.nulls(len(table)) for name in names]


def storage_of(values: ArrowArray) -> ArrowArray:
    """A chunked array without its extension type."""
    if isinstance(values.type, pa.BaseExtensionType):
        return pa.chunked_array([each.storage for each in values.chunks], values.type.storage_type)
    return values


def to_values(column: Column, rows: slice = slice(None)) -> list[Any]:
    how = {"maps_as_pydicts": "lossy"} if "map<" in str(column.values.type) else {}
    values = column.values[rows].to_pylist(**how)
    if column.json:
        return [None if each is None else jsontext.loads(each) for each in values]
    if column.whole:
        return [int(each) if _is_whole(each) else each for each in values]
    return values


def _is_whole(number: float | None) -> bool:
    return number is not None and number.is_integer() and abs(number) <= EXACT_INTEGERS


def as_floats(values: ArrowArray) -> Floats:
    """With NaN for null. Arrow's own conversion would import pandas."""
    values = values.cast(pa.float64(), safe=False)
    pieces = [np.empty(0)]
    for chunk in filter(len, getattr(values, "chunks", [values])):
        numbers = np.frombuffer(chunk.buffers()[1], float, len(chunk), 8 * chunk.offset)
        if chunk.null_count:
            numbers = np.where(np.from_dlpack(chunk.is_valid().cast(pa.uint8())), numbers, np.nan)
        pieces.append(numbers)
    return np.concatenate(pieces)


def as_json(column: Column) -> Column:
    return replace(_json_column(to_values(column)), sparse=column.sparse)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_binary(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_json_scalar(kind: pa.DataType) -> bool:
    return is_text(kind) or is_number(kind) or pa.types.is_boolean(kind)


def plain_typed(column: Column) -> Column:
    """The same values in the everyday Arrow type for them: no categories, views or extensions."""
    values, kind = column.values, column.values.type
    if isinstance(kind, pa.BaseExtensionType):
        return from_values(values.to_pylist())
    if pa.types.is_dictionary(kind):
        return plain_typed(replace(column, values=values.cast(kind.value_type)))
    if pa.types.is_null(kind):
        values = values.cast(pa.large_string())
    elif pa.types.is_fixed_size_binary(kind):
        values = values.cast(pa.large_binary())
    elif pa.types.is_float16(kind):
        values = values.cast(pa.float64())
    return replace(column, values=pickable(values))


def as_text(column: Column) -> Column:
    """A column of any type as text: ISO 8601 for times, hex for bytes, JSON for lists."""
    kind = column.values.type
    if is_text(kind):
        return column
    if pa.types.is_nested(kind):
        return as_json(column)
    texts = [None if each is None else str(jsontext.plain(each)) for each in to_values(column)]
    return Column(pa.array(texts, pa.large_string()), sparse=column.sparse)


def matches(values: ArrowArray, pattern: str) -> bool:
    """Whether any text in the array matches the regular expression."""
    import pyarrow.compute as pc

    return bool(pc.any(pc.match_substring_regex(values, pattern)).as_py())


def as_times(column: Column) -> Column:
    """Text in ISO 8601 as dates or times, if all of it is of one kind. Offsets lead to UTC."""
    kinds = [pa.timestamp(unit, zone) for unit in ("ms", "us", "ns") for zone in ("UTC", None)]
    return first_cast(column, [pa.date32(), *kinds])


def first_cast(column: Column, kinds: list[pa.DataType]) -> Column:
    """A column of text as the first of these types that all its values spell, if any."""
    for kind in kinds if is_text(column.values.type) else ():
        with suppress(pa.ArrowInvalid):
            return replace(column, values=column.values.cast(kind))
    return column


def type_name(column: Column) -> str:
    kind = plain_typed(column).values.type
    tests = {
        "text": is_text,
        "integer": pa.types.is_integer,
        "float": pa.types.is_floating,
        "boolean": pa.types.is_boolean,
        "date": pa.types.is_date,
        "datetime": pa.types.is_timestamp,
        "bytes": is_binary,
        "list": pa.types.is_list,
    }
    name = next((name for name, test in tests.items() if test(kind)), str(kind))
    return "json" if column.json else name
