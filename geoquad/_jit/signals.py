"""Ctrl-C must not be lost while Numba compiles or loads a kernel."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from traceback import walk_stack
from types import FrameType

# Python prints what is raised in these, and goes on. The first is LLVM's call back into Python,
# which is where a signal that came while it made machine code is handled.
DEAF = "_raw_object_cache", "__del__"


@contextmanager
def keeping_signals() -> Iterator[None]:
    """A signal that comes where its handler could not raise is handled at the end."""
    late: list[int] = []

    def handle(handler: Callable[..., object], number: int, frame: FrameType | None) -> None:
        if any(each.f_code.co_name.startswith(DEAF) for each, _ in walk_stack(frame)):
            late.append(number)
        else:
            handler(number, frame)

    def raise_again() -> None:
        if late:
            signal.raise_signal(late[0])

    with ExitStack() as at_end:
        at_end.callback(raise_again)
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                if callable(handler := signal.getsignal(number)):
                    at_end.callback(signal.signal, number, handler)
                    signal.signal(number, partial(handle, handler))
        yield
