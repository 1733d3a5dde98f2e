"""Points from a table's two columns of coordinates, as numbers or as angles with hemispheres."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoquad._arrays import Floats
from geoquad.crs.range import past_a_pole, past_a_turn
from geoquad.errors import CRSError
from geoquad.io.columns import as_floats, is_number
from geoquad.io.dataset import Dataset, Request
from geoquad.io.formats.csv.geometry import Place
from geoquad.io.formats.csv.hemispheres import SIDES, Hemispheres
from geoquad.io.formats.csv.layout import is_latitude, is_longitude
from geoquad.io.formats.csv.values import Texts, all_match, full_matches, known

DECIMAL = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2}|e-[0-9]{3})?"
_NUMBER = r"([0-9]{1,3}(?:\.[0-9]+)?)"
# Such as 52°22'12"N, N 52 22.2, -70:30:00 and 4.9 E.
ANGLE = re.compile(
    rf"([-+NSEW]?) ?{_NUMBER}(?:[°: ] ?(?:{_NUMBER}(?:['′’: ] ?(?:{_NUMBER}(?:[\"″”]|'')?)?)?)?)?"
    r" ?([NSEW]?)"
)
DEGREE_SIGN = re.compile(r" ?(?:[°º˚]|DEG(?:REES?)?)")
PROJECTED = re.compile(r"(?i)easting|northing")


class Axes:
    """The columns of x and y, at these places among the headings."""

    def __init__(
        self, headings: list[str], places: Sequence[int], is_whole_table: bool = True
    ) -> None:
        x, y = places
        self._places, self._names = (x, y), (headings[x], headings[y])
        self._hemispheres = Hemispheres(headings, x, y, is_whole_table)
        if is_latitude(headings[x]) and is_longitude(headings[y]):
            raise CRSError(
                f"x comes first, and is the longitude. Name {headings[y]} before {headings[x]}"
            )

    def coordinates(
        self, data: Dataset, columns: Sequence[Texts], place: Place, request: Request
    ) -> Floats:
        """A row of x and y for each of the next batch, or NaN. `data` is told what they are."""
        is_lonlat, data.axes = is_longitude(self._names[0]), self._names
        if is_lonlat:
            data.default = "lon/lat"
        elif PROJECTED.search(" ".join(self._names)):
            data.default = "unknown"
        axes = zip(self._places, self._names, SIDES, strict=True)
        xy = np.column_stack(
            [_numbers(columns[k], name, sides, place, request) for k, name, sides in axes]
        )
        self._hemispheres.sign(xy, columns, place, request)
        return _checked(xy, is_lonlat, place, request)


def _checked(xy: Floats, is_lonlat: bool, place: Place, request: Request) -> Floats:
    x, y = xy.T
    located = np.isfinite(x) & np.isfinite(y)
    for row in np.flatnonzero(~located & ~(np.isnan(x) & np.isnan(y))).tolist():
        request.refuse(row, f"{place(row)} has only one of its two coordinates. Fix or clear it")
    unknown = (x == 181) & (y == 91) & is_lonlat  # AIS's "position not available"
    if unknown.any():
        request.note(
            "longitude 181 and latitude 91 mean that there is no position, in {rows} from "
            "{example} on",
            np.flatnonzero(unknown).tolist(),
            place(int(unknown.argmax())),
        )
    located &= ~unknown
    wrong = located & past_a_pole(y) & ~past_a_turn(x) & (is_lonlat and not request.has_crs)
    for row in np.flatnonzero(wrong).tolist():
        fault = (
            f"{place(row)} has {y[row]}, which is not a latitude. Check that the columns are not "
            "swapped, or say what they are with --crs"
        )
        request.refuse(row, fault, CRSError)
    xy[wrong | ~located] = np.nan
    return xy


def _numbers(
    cells: Texts, name: str, sides: Sequence[str], place: Place, request: Request
) -> Floats:
    """Arrow reads the decimal numbers. Any other cell may be an angle."""
    if is_number(cells.type) or all_match(cells, DECIMAL):
        return as_floats(cells)
    plain = pc.replace_substring(pc.utf8_ltrim(known(cells), "'"), ",", ".")
    is_decimal = full_matches(plain, DECIMAL).fill_null(True)
    numbers = np.array(pc.if_else(is_decimal, plain, None).cast(pa.float64()), float)
    rows = np.flatnonzero(~np.asarray(is_decimal))
    is_angle = is_longitude(name) or is_latitude(name)
    for row, text in zip(rows.tolist(), plain.take(rows).to_pylist(), strict=True):
        if (angle := _angle(text, sides, is_angle)) is not None:
            numbers[row] = angle
        elif text:
            fault = f"{place(row)} has {cells[row].as_py()[:40]!r} as its {name}"
            request.refuse(row, f"{fault}. Write a decimal number, or leave it empty")
    return numbers


def _angle(text: str, sides: Sequence[str], expected: bool) -> float | None:
    """Degrees, with minutes and seconds or without. `sides` are the letters for plus and minus."""
    text = DEGREE_SIGN.sub("°", " ".join(text.upper().split()))
    if re.fullmatch(DECIMAL, text.removesuffix("°")):
        return float(text.removesuffix("°"))
    if not (found := ANGLE.fullmatch(text)):
        return None
    before, *numbers, after = found.groups()
    given = [each for each in numbers if each]
    if (before and after) or (before + after) not in ("", "+", "-", *sides):
        return None
    if any("." in each for each in given[:-1]) or any(float(each) >= 60 for each in given[1:]):
        return None
    if not (expected or "°" in text or (before + after).isalpha()):  # such as 500 12, in metres
        return None
    sign = -1 if before + after in ("-", sides[1]) else 1
    return sign * sum(float(each) / 60**k for k, each in enumerate(given))
