"""Say why a first run waits, and show how far it is."""

import logging
from typing import Any

from numba.core import event

from geoquad._threads import is_watched, new_bar

_logger = logging.getLogger("geoquad")
_kernels: set[object] = set()


def follow(dispatcher: object) -> None:
    _kernels.add(dispatcher)


class _Notice(event.Listener):
    """Numba compiles one kernel at a time. How many a job needs is known only when it ends."""

    count = 0
    bar: Any = None

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if dispatcher not in _kernels:
            return
        self.count += 1
        if self.count == 1:
            _logger.warning("geoquad: compiling kernels for this machine; later runs reuse them")
        if is_watched() and _logger.isEnabledFor(logging.WARNING):
            module = dispatcher.py_func.__module__.removeprefix("geoquad.")
            self.bar = new_bar(f"compiling kernel {self.count}, in {module}", total=None)

    def on_end(self, ended: Any) -> None:
        if self.bar is not None and ended.data["dispatcher"] in _kernels:
            self.bar.close()
            self.bar = None


event.register("numba:compile", _Notice())
