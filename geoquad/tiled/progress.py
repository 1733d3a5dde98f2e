"""One bar, that follows a run from stage to stage."""

import math
import time
from typing import Any

from geoquad._threads import BAR_DELAY, _new_bar, _someone_is_watching


class Progress:
    def __init__(self, wanted: bool | None) -> None:
        shown = _someone_is_watching() if wanted is None else wanted
        self._from = time.monotonic() + (0 if wanted else BAR_DELAY) if shown else math.inf
        self._bar: Any = None
        self._label = ""

    def show(self, label: str, done: int, total: int | None) -> None:
        """Without a total, `done` is a count of features."""
        if time.monotonic() < self._from:
            return
        if label != self._label:
            self.close()
            self._bar, self._label = _new_bar(label, total or 0), label
            if total is None:
                self._bar.bar_format = "{desc}: {n:,} features, {elapsed}"
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._label = None, ""
