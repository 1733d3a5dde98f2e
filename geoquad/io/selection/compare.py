"""Numbers are compared as numbers and times as times, though a format has them as text."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from geoquad.errors import OptionError
from geoquad.io.columns import is_number, is_text, matches

PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
ZONED = r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d:?(\d\d)?)$"
YEAR_FIRST = r"^\d{4}[-/]\d\d[-/]\d\d($|[T ]\d)"


class Operand(NamedTuple):
    values: pa.Array
    is_constant: bool = False


class Kind(NamedTuple):
    """What text may stand for."""

    noun: str
    type: pa.DataType
    parse: Callable[[str], object]  # raises ValueError
    lookalike: str  # text that is probably one, in a notation that has no sure meaning
    cure: str


def _number(text: str) -> float:
    if (text := text.lower()) in ("true", "false"):
        return int(text == "true")
    if not PLAIN_NUMBER.fullmatch(text):
        raise ValueError(text)
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("/", "-").removesuffix(" UTC"))


def _utc(text: str) -> datetime:
    return (time.astimezone(UTC) if (time := parse_time(text)).tzinfo else time).replace(
        tzinfo=None
    )


def _clock(text: str) -> timedelta:
    if not re.match(CLOCK.lookalike, text):
        raise ValueError(text)
    hours, minutes, *seconds = map(float, text.split(":", 2))
    return timedelta(hours=hours, minutes=minutes, seconds=sum(seconds))


NUMBER = Kind(
    "a number",
    pa.float64(),
    _number,
    r"^-?\d+([,.' ]\d{3})*([.,]\d+)?$",
    "Fix it with replace(name, ',', ''), take the digits that it starts with by CAST(name AS "
    "REAL), or compare text by putting the number in quotes",
)
LOCAL_TIME = Kind(
    "a date",
    pa.timestamp("us"),
    lambda text: parse_time(text).replace(tzinfo=None),
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)($|[T ]\d)",
    "Write dates as '2024-01-31' or '2024-01-31 12:00'; substr() and || can reorder a column's",
)
INSTANT = LOCAL_TIME._replace(parse=_utc)
CLOCK = Kind(
    "a time of day",
    pa.duration("us"),
    _clock,
    r"^\d+:[0-5]\d(:\d\d(\.\d+)?)?$",
    "Write '12:00', and use time()",
)


def common_kind(sides: list[Operand], orders: bool) -> Kind | None:
    """What two operands are compared as, or None for what they are. `orders` is for < and >."""
    types = [side.values.type for side in sides]
    constants = [side.values for side in sides if side.is_constant]
    # Text is told by a constant beside it. Of two columns, only an order can need a kind.
    samples = constants or [side.values for side in sides if orders]
    samples = [values.unique() for values in samples if is_text(values.type)]

    def shows(pattern: str) -> bool:
        return any(matches(values, pattern) for values in samples)

    time = INSTANT if shows(ZONED) or not constants else LOCAL_TIME
    if any(pa.types.is_timestamp(each) or pa.types.is_date(each) for each in types):
        return time
    if any(map(pa.types.is_duration, types)):
        return CLOCK
    if any(is_number(each) or pa.types.is_boolean(each) for each in types):
        return NUMBER
    if shows(time.lookalike if orders else YEAR_FIRST):
        return time
    if shows(CLOCK.lookalike):
        return CLOCK
    return NUMBER if not constants and shows(NUMBER.lookalike) else None


def read_as(kind: Kind, values: pa.Array, refused: str) -> pa.Array:
    """Text that is not of the kind becomes null, unless it matches the pattern `refused`."""
    given, is_numeric = values.type, is_number(kind.type)
    if is_text(given):
        texts = values.drop_null().unique()
        parsed = [_parsed(kind, text.strip(), refused) for text in texts.to_pylist()]
        found = numbers(parsed) if is_numeric else pa.array(parsed, kind.type)
        return found.take(pc.index_in(values, texts))
    if is_numeric and (is_number(given) or pa.types.is_boolean(given)):
        return values if is_number(given) else values.cast(pa.int64())
    if kind is LOCAL_TIME and getattr(given, "tz", None):
        values = pc.local_timestamp(values)
    is_time = pa.types.is_temporal(given) and pa.types.is_duration(given) == (kind is CLOCK)
    if is_numeric or not is_time:
        raise OptionError(f"it takes a value of type {given} for {kind.noun}. {LOCAL_TIME.cure}")
    return values.cast(kind.type, safe=False)


def numbers(values: Sequence[object]) -> pa.Array:
    """As integers if all are, so that a long id keeps its last digit."""
    if all(isinstance(each, int | None) for each in values):
        for kind in pa.int64(), pa.uint64():
            with suppress(OverflowError):
                return pa.array(values, kind)
    return pa.array([None if each is None else float(str(each)) for each in values], pa.float64())


def _parsed(kind: Kind, text: str, refused: str) -> object:
    try:
        return kind.parse(text)
    except (ValueError, OverflowError):
        if re.search(refused, text):
            raise OptionError(f"it compares {kind.noun} with {text[:40]!r}. {kind.cure}") from None
        return None


def of_one_type(left: pa.Array, right: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Arrow would refuse an integer that its common type with the other side cannot hold."""
    if left.type == right.type or not is_number(left.type):
        return left, right
    is_exact = pa.types.is_integer(left.type) and pa.types.is_integer(right.type)
    common = pa.decimal128(20) if is_exact else pa.float64()
    return left.cast(common, safe=False), right.cast(common, safe=False)
