"""One bar, that follows a run from stage to stage."""

import time
from typing import Any

from geoquad._threads import bar_start, new_bar


class Progress:
    def __init__(self, wanted: bool | None) -> None:
        self._from = bar_start(wanted)
        self._bar: Any = None
        self._label = ""

    def show(self, label: str, done: int, total: int | None) -> None:
        """Without a total, `done` is a count of features."""
        if time.monotonic() < self._from:
            return
        if label != self._label:
            self.close()
            self._bar, self._label = new_bar(label, total or 0), label
            if total is None:
                self._bar.bar_format = "{desc}: {n:,} features, {elapsed}"
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._label = None, ""
