"""Catch what GDAL and GEOS warn of in this thread, and leave all other threads' warnings alone.

`warnings.catch_warnings` swaps the filters and the handler of the whole process. It takes other
threads' warnings too, and two threads that use it at once can leave it in place for good.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _InThisThread(threading.local):
    """Stands in a filter for the pattern of messages. It matches all that one thread gives."""

    caught: list[str] | None = None

    def match(self, message: str) -> bool:
        if self.caught is not None:
            self.caught.append(message)
        return self.caught is not None


@contextmanager
def library_warnings() -> Iterator[list[str]]:
    """The messages of the warnings that this thread gives in the block, which are not shown."""
    pattern = _InThisThread()
    pattern.caught = []
    rule = ("ignore", pattern, Warning, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, rule)
    try:
        yield pattern.caught
    finally:
        pattern.caught = None
        with suppress(ValueError):  # the caller has reset the filters meanwhile
            filters.remove(rule)
