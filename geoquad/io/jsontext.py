"""JSON in and out through orjson, with the standard library for what orjson would change."""

import json
from datetime import date, time

import numpy as np
import orjson

from geoquad.errors import ReadError, counted
from geoquad.io.dataset import Json, JsonArray, JsonObject, Request
from geoquad.io.files import input_limits

CHUNK = 2**13  # bytes to a parser call: its lists are then freed before the collector visits them

# orjson turns an integer past 64 bits into a float. To find one at the speed of `bytes.find`,
# digits become 0, what may come before a number becomes a space, and the rest becomes a dot.
_MARKS = dict.fromkeys("0123456789", "0") | dict.fromkeys(":,[ \t\r\n", " ") | {"-": "-"}
_OUTLINE = "".join(_MARKS.get(chr(byte), ".") for byte in range(256)).encode()
_LONG_INTEGERS = (b" " + b"0" * 20, b"-" + b"0" * 19)
SHORT = 2000  # bytes; in fewer, the outline is searched faster than NumPy starts
LAST_TOKEN = 32  # letters; a fault this near the end may be only a word or number cut in two


class Parser:
    """Parses the pieces of one file, and counts the NaNs that Python and R write into JSON."""

    def __init__(self) -> None:
        self.not_numbers = 0

    def parse(self, data: bytes, first_line: int = 1) -> Json:
        try:
            return self._parse(data)
        except json.JSONDecodeError as error:
            if "depth" in error.msg:
                raise input_limits.too_deep() from None
            raise _syntax_error(error, first_line) from None
        except RecursionError:
            raise input_limits.too_deep() from None
        except ValueError:
            raise ReadError("it has a number too large to read. Put it in quotes") from None

    def _parse(self, data: bytes) -> Json:
        if not has_long_integer(data):
            try:
                return orjson.loads(data)
            except orjson.JSONDecodeError:
                if b"NaN" not in data and b"Infinity" not in data:
                    raise
        constants: list[str] = []
        value = json.loads(data.decode(), parse_constant=constants.append, parse_float=_finite)
        self.not_numbers += len(constants)
        return value

    def attempt(self, data: bytes) -> Json:
        """The value, or None if there is any fault."""
        try:
            return self._parse(data)
        except (ValueError, RecursionError):
            return None

    def report(self, request: Request) -> None:
        if self.not_numbers:
            values = counted(self.not_numbers, "value")
            request.warn(f"JSON has no NaN or Infinity, so null was read for {values}")


def has_long_integer(data: bytes) -> bool:
    if len(data) > SHORT:
        starts = np.frombuffer(data, np.uint8) - ord("0") < 10
        for more in 1, 2, 4, 8, 3:  # of runs of 2, 4, 8, 16 and at last 19 digits, which are rare
            starts = starts[:-more] & starts[more:]
        if not starts.any():
            return False
    outline = b" " + data.translate(_OUTLINE)
    return any(digits in outline for digits in _LONG_INTEGERS)


def _finite(text: str) -> float:
    if (number := float(text)) - number:
        raise ValueError(text)
    return number


class BadSyntax(ReadError):
    """Text that is not JSON. `has_more` tells that one whole value came before the fault."""

    has_more = False
    at_end = True  # more text might have made it whole


def _syntax_error(error: json.JSONDecodeError, first_line: int) -> BadSyntax:
    place = f"line {error.lineno + first_line - 1}"
    if "end of data" in error.msg or not error.doc[error.pos :].strip():
        return BadSyntax(f"the JSON is cut short at {place}. Copy or export it again")
    near = error.doc[max(error.pos - 20, 0) : error.pos + 20].strip()
    fault = BadSyntax(f"{place} is not valid JSON: {error.msg}, near {near!r}. Fix that line")
    fault.has_more = "after document" in error.msg or error.msg == "Extra data"
    near_end = len(error.doc) - error.pos < LAST_TOKEN or error.msg.startswith("Unterminated")
    fault.at_end = near_end and not fault.has_more
    return fault


def loads(text: str | bytes) -> Json:
    return Parser().parse(text.encode() if isinstance(text, str) else text)


def loads_object(text: str | bytes, what: str = "it") -> JsonObject:
    if not isinstance(value := loads(text), dict):
        raise ReadError(f"{what} is not a JSON object. Export it again")
    return value


def dumps(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:
        return orjson.dumps(plain(value))


def plain(value: object, depth: int = 0) -> object:
    """Any Python value as one that orjson writes as it is."""
    if depth > input_limits.JSON_DEPTH + 10:
        raise input_limits.too_deep()
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, str):
        return value.encode().decode()  # raises on half a surrogate pair
    if value is None or isinstance(value, bool | float | orjson.Fragment):
        return value
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**64 else orjson.Fragment(str(value))
    if isinstance(value, dict):
        return {plain(str(key)): plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(each, depth + 1) for each in value]
    if isinstance(value, set | frozenset):
        return [plain(each, depth + 1) for each in sorted(value, key=repr)]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


def check_depth(values: JsonArray) -> None:
    for _ in range(input_limits.JSON_DEPTH + 1):
        nests = [each for each in values if type(each) in (list, dict)]
        if not nests:
            return
        values = [x for each in nests for x in (each.values() if type(each) is dict else each)]
    raise input_limits.too_deep()
