"""Telling what type a column of CSV text has, without changing any value's meaning."""

import re
from collections.abc import Callable, Sequence
from itertools import filterfalse, islice
from typing import Any

from geoquad.io.formats.csv.layout import Layout

INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,18})")
# Not `007`, `+41` or `12E3`, which are likelier to be codes than numbers.
NUMBERS = {
    mark: re.compile(
        rf"-?(?:(?:0|[1-9][0-9]*)?[{mark}][0-9]+(?:[eE][-+]?[0-9]{{1,3}})?"
        r"|[1-9][eE][-+][0-9]{1,3}|0|[1-9][0-9]{0,14}|inf)"
    )
    for mark in ".,"
}
# `1,234` is a fraction in some countries, and over a thousand in others.
GROUPED = re.compile(r"-?(?:[1-9][0-9]{0,2}[.,][0-9]{3}|[0-9]+)")
SEPARATED = re.compile(
    r"-?[1-9][0-9]{0,2}(?:[.,'’\s][0-9]{3}){0,4}(?:[.,][0-9]+)?|-?0(?:[.,][0-9]+)?"
)
ESCAPED = re.compile(r"'+[=+\-@\t\r]")
TRUTHS = {"true": True, "false": False}
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
PLAIN_DIGITS = str.maketrans("−－．０１２３４５６７８９", "--.0123456789")
ANY_DIGIT = str.maketrans("012345678", "9" * 9)

NULLED = "words for a missing number, such as NA, were read as null"
KEPT_AS_TEXT = "numbers that may have thousands separators were kept as text"


def _marks_in(cells: Sequence[str]) -> set[str]:
    """The decimal marks under which every cell is a number, and one could be nothing else."""
    filled = [each for each in map(str.strip, cells) if each]
    if all(map(GROUPED.fullmatch, filled)):
        return set()
    return {mark for mark, number in NUMBERS.items() if all(map(number.fullmatch, filled))}


def decimal_mark(cells: list[Sequence[str]], layout: Layout) -> str | None:
    """The file's own decimal mark, where it shows one."""
    shown = [marks.pop() for marks in map(_marks_in, cells) if len(marks) == 1]
    if len(layout.geometry) == 2:
        coordinates = "".join("".join(cells[place]) for place in layout.geometry)
        shown += [mark for mark in NUMBERS if mark in coordinates]
    if len(set(shown)) == 1:
        return shown[0]
    return "." if layout.separator != ";" and "," not in shown else None


def _trimmed(cells: Sequence[str]) -> list[str]:
    return [x.strip() if x.isascii() else x.strip().translate(PLAIN_DIGITS) for x in cells]


def _fits(cell: str) -> bool:
    return len(cell) <= 18 or not INTEGER.fullmatch(cell) or abs(int(cell)) < 2**63


class Witnesses:
    """A few cells of a column, for which `typed` and `decimal_mark` decide as they would for all.

    They ask only whether every cell passes some test. One cell that fails it settles that.
    """

    def __init__(self) -> None:
        self._found: dict[tuple[str, int], str] = {}

    @property
    def cells(self) -> list[str]:
        return list(self._found.values())

    def add(self, cells: Sequence[str]) -> None:
        # The tests tell one digit from another only at the start of a cell, or in a long integer.
        forms = {
            (x[:2], x if len(x) > 18 and x[1:].isdigit() else x.translate(ANY_DIGIT)): cell
            for cell in dict.fromkeys(cells)
            if (x := cell.strip()) or cell
        }
        raw = list(forms.values())
        trimmed = _trimmed(raw)
        known = ["" if each.lower() in NO_VALUE else each for each in trimmed]
        numeric = [each.fullmatch for each in (GROUPED, *NUMBERS.values())]
        self._try("raw", raw, raw, [_never, lambda x: "." not in x, lambda x: "," not in x])
        self._try("stripped", raw, list(map(str.strip, raw)), numeric)
        self._try(
            "trimmed",
            raw,
            trimmed,
            [lambda x: x.lower() in TRUTHS, lambda x: x.lower() not in NO_VALUE],
        )
        plain: list[Any] = [_never, _fits, str.isdigit, INTEGER.fullmatch, SEPARATED.fullmatch]
        self._try("known", raw, known, [*numeric, *plain])

    def _try(
        self, form: str, raw: list[str], cells: list[str], tests: Sequence[Callable[[str], Any]]
    ) -> None:
        for number, test in enumerate(tests):
            if (form, number) not in self._found:
                for cell in islice(filterfalse(test, filter(None, cells)), 1):
                    self._found[form, number] = raw[cells.index(cell)]


def _never(cell: str) -> bool:
    return False


def typed(cells: Sequence[str], file_mark: str | None) -> tuple[list[Any], str | None]:
    """A column's values, and what the user should know about them."""
    trimmed = _trimmed(cells)
    if all(each.lower() in TRUTHS for each in trimmed if each):
        return [TRUTHS.get(each.lower()) for each in trimmed], None
    known = ["" if each.lower() in NO_VALUE else each for each in trimmed]
    if any(known) and (numbers := _numbers(known, file_mark)) is not None:
        return numbers, NULLED if known != trimmed else None
    separated = all(SEPARATED.fullmatch(x) for x in known if x) and not all(
        map(str.isdigit, filter(None, known))
    )
    return [unescaped(each) or None for each in cells], KEPT_AS_TEXT if separated else None


def _numbers(cells: list[str], file_mark: str | None) -> list[Any] | None:
    filled = [each for each in cells if each]
    if all(map(INTEGER.fullmatch, filled)):
        fits = all(_fits(each) for each in filled if len(each) > 18)
        return [int(each) if each else None for each in cells] if fits else None
    marks = [mark for mark, number in NUMBERS.items() if all(map(number.fullmatch, filled))]
    if not marks or (file_mark not in marks and all(map(GROUPED.fullmatch, filled))):
        return None
    return [float(each.replace(",", ".")) if each else None for each in cells]


def unescaped(cell: str) -> str:
    """Text without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if ESCAPED.match(cell) else cell
