"""Telling what type a column of CSV text has, without changing any value's meaning."""

from collections.abc import Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from geoquad.errors import counted, first_few
from geoquad.io.dataset import ArrowArray, Request

INTEGER = r"-?(?:0|[1-9][0-9]{0,18})"
# By decimal mark. Not `007`, `+41` or `12E3`, which are likelier to be codes than numbers.
NUMBERS = {
    mark: rf"-?(?:(?:0|[1-9][0-9]*)?[{mark}][0-9]+(?:[eE][-+]?[0-9]{{1,3}})?"
    r"|[1-9][eE][-+][0-9]{1,3}|0|[1-9][0-9]{0,14}|inf)"
    for mark in ".,"
}
# `1,234` is a fraction in some countries, and over a thousand in others.
AMBIGUOUS = r"-?(?:[1-9][0-9]{0,2}[.,][0-9]{3}|[0-9]+)"
SEPARATED = r"-?[1-9][0-9]{0,2}(?:[.,'’\s\pZ][0-9]{3}){0,4}(?:[.,][0-9]+)?|-?0(?:[.,][0-9]+)?"
DIGITS = r"[0-9]+"
TRUTH = r"(?i:true|false)"
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
PLAIN_DIGITS = dict(zip("−－．０１２３４５６７８９", "--.0123456789", strict=True))
ESCAPED = r"^'('*[=+\-@\t\r])"  # the apostrophe keeps a spreadsheet from running the text
GLANCE = 500  # cells; most patterns that fail for a column fail among its first

NULLED = "words for a missing number, such as NA, were read as null"
KEPT_AS_TEXT = "numbers that may have thousands separators were kept as text"

Texts: TypeAlias = ArrowArray


def full_matches(cells: Texts, pattern: str) -> Texts:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def all_match(cells: Texts, pattern: str) -> bool:
    """Nulls don't count."""
    tries = cells[:GLANCE], cells[GLANCE:]
    return all(
        pc.all(full_matches(some, pattern), min_count=0).as_py() for some in tries if len(some)
    )


def known(cells: Texts) -> Texts:
    """Trimmed and in plain digits, with null for an empty cell or a word such as NA."""
    cells = pc.utf8_trim_whitespace(cells)
    is_ascii = pc.all(pc.string_is_ascii(cells), min_count=0).as_py()
    if not is_ascii and pc.any(pc.match_substring_regex(cells, "|".join(PLAIN_DIGITS))).as_py():
        for wide, plain in PLAIN_DIGITS.items():
            cells = pc.replace_substring(cells, wide, plain)
    return _nulled(cells, pc.is_in(pc.ascii_lower(cells), pa.array(NO_VALUE, cells.type)))


def _nulled(cells: Texts, which: Texts) -> Texts:
    return pc.if_else(which, None, cells) if pc.any(which).as_py() else cells


def unescaped(cells: Texts) -> Texts:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, ESCAPED, r"\1")


class ColumnType:
    """Is shown all of a column's cells, a batch at a time, and then gives any batch their type."""

    def __init__(self) -> None:
        # The patterns that every value so far has matched.
        self._forms = {INTEGER, *NUMBERS.values(), AMBIGUOUS, SEPARATED, DIGITS, TRUTH}
        self._fits_64_bits = True
        self._has_words_for_null = False
        self.has_values = False
        self.has_text = False  # of any kind, be it only a space or NA

    def see(self, cells: Texts) -> None:
        if not self._forms:
            return
        values = known(cells)
        self.has_text = self.has_text or bool(pc.max(pc.binary_length(cells)).as_py())
        if values.null_count:
            nulled = pc.utf8_trim_whitespace(cells.filter(values.is_null()))
            self._has_words_for_null |= bool(pc.max(pc.binary_length(nulled)).as_py())
        if values.null_count == len(values):
            return
        self.has_values = True
        self._forms = {form for form in self._forms if all_match(values, form)}
        if INTEGER in self._forms:
            try:
                values.cast(pa.int64())
            except pa.ArrowInvalid:
                self._fits_64_bits = False

    @property
    def marks(self) -> list[str]:
        """The decimal marks under which every value is a number."""
        return [mark for mark, form in NUMBERS.items() if form in self._forms]

    @property
    def is_ambiguous(self) -> bool:
        return AMBIGUOUS in self._forms

    def _type(self, file_mark: str | None) -> pa.DataType:
        if not self.has_values:
            return pa.large_string()
        if TRUTH in self._forms and not self._has_words_for_null:
            return pa.bool_()
        if INTEGER in self._forms:
            return pa.int64() if self._fits_64_bits else pa.large_string()
        if self.marks and (file_mark in self.marks or not self.is_ambiguous):
            return pa.float64()
        return pa.large_string()

    def remark(self, file_mark: str | None) -> str | None:
        """What the user should know about the values."""
        if self._type(file_mark) != pa.large_string():
            return NULLED if self._has_words_for_null else None
        return KEPT_AS_TEXT if SEPARATED in self._forms and DIGITS not in self._forms else None

    def typed(self, cells: Texts, file_mark: str | None) -> Texts:
        kind = self._type(file_mark)
        if kind == pa.large_string():
            is_blank = not self.has_values and not self._has_words_for_null
            return _nulled(unescaped(cells), pc.or_(pc.equal(cells, ""), is_blank))
        values = known(cells)
        if self.marks == [","]:
            values = pc.replace_substring(values, ",", ".")
        return values.cast(kind)


def decimal_mark(
    columns: Sequence[ColumnType], of_coordinates: set[str], separator: str
) -> str | None:
    """The file's own decimal mark, where it shows one."""
    shown = {x.marks[0] for x in columns if len(x.marks) == 1 and not x.is_ambiguous}
    shown |= of_coordinates
    if len(shown) == 1:
        return shown.pop()
    return "." if separator != ";" and "," not in shown else None


def warn_of_columns(remarks: list[tuple[str, str | None]], request: Request) -> None:
    """Each column comes with what is to be said of it, if anything."""
    for remark in dict.fromkeys(each for _, each in remarks if each):
        affected = [name for name, each in remarks if each == remark]
        request.warn(f"{remark} in {counted(len(affected), 'column')}: {first_few(affected)}")
