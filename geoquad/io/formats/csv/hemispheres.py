"""The sign of coordinates whose hemisphere is in their heading, or in a column of its own."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from geoquad._arrays import Floats, Mask
from geoquad.errors import ReadError
from geoquad.io.columns import is_text
from geoquad.io.dataset import Request
from geoquad.io.formats.csv.geometry import Place
from geoquad.io.formats.csv.layout import is_latitude, is_longitude, names_hemispheres, words_of
from geoquad.io.formats.csv.values import Texts, full_matches

SIDES = (("E", "W"), ("N", "S"))  # for x and for y: the letters for plus and minus
NAMES = {"E": "east", "W": "west", "N": "north", "S": "south"}
IS_AXIS = (is_longitude, is_latitude)
# How a cell spells each: `S`, `south`, `Southern`, or half of `SW`.
CELLS = {
    "E": r"[NS]? ?E(?:ast(?:ern)?)?",
    "W": r"[NS]? ?W(?:est(?:ern)?)?",
    "N": r"N(?:orth(?:ern)?)? ?[EW]?",
    "S": r"S(?:outh(?:ern)?)? ?[EW]?",
}
HAS_UNIT = re.compile(r"(?i)[(\[°]|deg")
SAYS_SIGNED = re.compile(r"(?i)neg|minus|[(\[]\s*-|-\s*[)\]]")  # as in `Longitude (west negative)`


class Hemispheres:
    """Is shown a table's batches in turn."""

    def __init__(self, headings: list[str], x: int, y: int, is_whole_table: bool) -> None:
        self._headings, self._places = headings, (x, y)
        self._is_whole_table = is_whole_table  # or else `west_lon` may have an unseen `east_lon`
        self._found: list[int | None] = [None, None]  # the columns of letters, once one shows
        # The first row in each of these ways of writing the west or south. Both cannot be meant.
        self._unsigned: str | None = None
        self._signed: str | None = None

    def sign(self, xy: Floats, columns: Sequence[Texts], place: Place, request: Request) -> None:
        """Make negative, in place, what is said to be west or south."""
        for axis, source in enumerate(self._sources(columns)):
            numbers, (plus, minus), own = xy[:, axis], SIDES[axis], self._places[axis]
            if source is not None:
                is_plus, is_minus = (_spell(columns[source], x) for x in (plus, minus))
            elif self._heading_says_minus(axis):
                source, is_plus, is_minus = own, np.zeros(len(xy), bool), np.ones(len(xy), bool)
            else:
                continue
            is_unsigned, name = is_minus & (numbers > 0), self._headings[source]
            self._unsigned = self._unsigned or _first(is_unsigned, place)
            wrong = is_plus & (numbers < 0)
            if self._unsigned:  # then a number with no letter could be either
                wrong |= (numbers > 0) & ~is_plus & ~is_minus
            if is_text(columns[own].type):  # an angle may have a letter of its own
                has_plus = pc.match_substring_regex(columns[own], rf"(?i)^\s*{plus}|{plus}\s*$")
                wrong |= is_minus & np.asarray(has_plus)
            for row in np.flatnonzero(wrong).tolist():
                fault = f"{place(row)} has a coordinate whose hemisphere is not that in {name!r}"
                request.refuse(row, f"{fault}. Fix it, or rename that column if it gives no sign")
            xy[wrong] = np.nan
            self._signed = self._signed or _first(numbers < 0, place)
            if self._unsigned and self._signed:
                raise ReadError(
                    f"{self._signed} has a negative coordinate, but {self._unsigned} has a "
                    f"positive one in the west or south, as by {name!r}. Drop the signs, or "
                    "rename the columns that state a hemisphere if the signs are right"
                )
            numbers[is_unsigned] *= -1

    def _sources(self, columns: Sequence[Texts]) -> list[int | None]:
        """For x and y, the column of letters: by its name, or since one follows each number."""
        texts = [k for k, x in enumerate(columns) if k not in self._places and is_text(x.type)]
        found = self._found = [
            self._named(axis, texts, columns) if known is None else known
            for axis, known in enumerate(self._found)
        ]
        following = [place + 1 for place in self._places]
        if None in found and all(
            k in texts and _has_only(columns[k], sides)
            for k, sides in zip(following, SIDES, strict=True)
        ):
            return [*following]
        # One such column beside x and y is a UTM zone's.
        return found if None not in found or is_longitude(self._name(0)) else [None, None]

    def _name(self, axis: int) -> str:
        return self._headings[self._places[axis]]

    def _named(self, axis: int, texts: list[int], columns: Sequence[Texts]) -> int | None:
        """Of several places in a row, each has its own column, such as `start_lat_dir`."""
        own, words = self._places[axis], [set(words_of(each)) for each in self._headings]
        others = [words[k] for k, x in enumerate(self._headings) if k != own and IS_AXIS[axis](x)]
        found = [
            k
            for k in texts
            if names_hemispheres(self._headings[k], axis)
            and (words[own] < words[k] or not any(each < words[k] for each in others))
            and any(_spell(columns[k], side).any() for side in SIDES[axis])
        ]
        return max(found, key=lambda k: (words[own] < words[k], k == own + 1), default=None)

    def _heading_says_minus(self, axis: int) -> bool:
        """As `Longitude (W)` does. `s_lat` beside `s_lon` doesn't, nor `lat_s` beside `lat_n`."""
        (plus, minus), name = SIDES[axis], self._name(axis)
        return (
            IS_AXIS[axis](name)
            and _mentions(name, minus)
            and (self._is_whole_table or bool(HAS_UNIT.search(name)))
            and not SAYS_SIGNED.search(name)
            and not _mentions(self._name(1 - axis), minus)
            and not any(IS_AXIS[axis](each) and _mentions(each, plus) for each in self._headings)
        )


def _mentions(heading: str, side: str) -> bool:
    return not {side.lower(), NAMES[side]}.isdisjoint(words_of(heading))


def _spell(cells: Texts, side: str) -> Mask:
    return np.asarray(full_matches(cells, rf"(?i)\s*{CELLS[side]}\s*").fill_null(False))


def _has_only(cells: Texts, sides: Sequence[str]) -> bool:
    is_letter = _spell(cells, sides[0]) | _spell(cells, sides[1])
    is_empty = np.asarray(full_matches(cells, r"\s*").fill_null(True))
    return bool(is_letter.any() and (is_letter | is_empty).all())


def _first(rows: Mask, place: Place) -> str | None:
    return place(int(rows.argmax())) if rows.any() else None
