"""Telling what type a column of CSV text has, without changing any value's meaning."""

import re
from collections.abc import Sequence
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


def typed(cells: Sequence[str], file_mark: str | None) -> tuple[list[Any], str | None]:
    """A column's values, and what the user should know about them."""
    trimmed = [
        each.strip() if each.isascii() else each.strip().translate(PLAIN_DIGITS) for each in cells
    ]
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
        fits = all(abs(int(each)) < 2**63 for each in filled if len(each) > 18)
        return [int(each) if each else None for each in cells] if fits else None
    marks = [mark for mark, number in NUMBERS.items() if all(map(number.fullmatch, filled))]
    if not marks or (file_mark not in marks and all(map(GROUPED.fullmatch, filled))):
        return None
    return [float(each.replace(",", ".")) if each else None for each in cells]


def unescaped(cell: str) -> str:
    """Text without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if ESCAPED.match(cell) else cell
