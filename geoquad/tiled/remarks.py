"""Warnings from many batches, as one of each kind with the total count."""

import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from geoquad.errors import GeoquadWarning, counted, first_few

_FEATURES = re.compile(r"([\d,]+) ([a-z ]*?(?:feature|collection))s? \((.*?)\)(?=[ .]|$)")
_METRES = re.compile(r"(?<=up to )[\d,]+")
_LOCK = threading.RLock()  # the warning filters belong to the whole process


@contextmanager
def collected(into: list[str]) -> Iterator[None]:
    with _LOCK, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", GeoquadWarning)
        yield
    into += [str(each.message) for each in caught if each.category is GeoquadWarning]


def merged(messages: Iterable[str]) -> list[str]:
    kinds: dict[str, list[str]] = {}
    for message in messages:
        kinds.setdefault(_METRES.sub("", _FEATURES.sub("", message, 1)), []).append(message)
    return [_total(alike) for alike in kinds.values()]


def _total(alike: list[str]) -> str:
    worst = max(alike, key=lambda text: [_number(each) for each in _METRES.findall(text)])
    found = [match for text in alike if (match := _FEATURES.search(text))]
    if not found:
        return worst
    count = sum(_number(match[1]) for match in found)
    names = first_few(name for match in found for name in match[3].split(", "))
    return _FEATURES.sub(lambda match: f"{counted(count, match[2])} ({names})", worst, 1)


def _number(text: str) -> int:
    return int(text.replace(",", ""))
