"""Ctrl-C and SIGTERM stop the command, wherever they find it."""

import _thread
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_unanswered: list[signal.Signals] = []  # the signals that came, until the command has stopped


class Stopped(KeyboardInterrupt):
    """A signal, as an exception, so that temporary files are removed on the way out."""

    def __del__(self) -> None:
        # Python drops what is raised in a finalizer or a callback, of which every import has one,
        # and a library may catch too much. A thread sends it again, as this is such a place.
        if _unanswered:
            _thread.start_new_thread(_thread.interrupt_main, (_unanswered[0],))


def _stop(number: int, frame: FrameType | None) -> None:
    _unanswered.append(signal.Signals(number))
    raise Stopped(number)


def _report_unraisable(dropped: "sys.UnraisableHookArgs") -> None:
    if dropped.exc_type is not Stopped:
        sys.__unraisablehook__(dropped)


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Raise `Stopped`, with the number of a signal that came, whatever a library made of it."""
    sys.unraisablehook = _report_unraisable
    heard = [
        number
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is not signal.SIG_IGN  # as it is for a job in the background
    ]
    for number in heard:
        signal.signal(number, _stop)
    try:
        yield
    finally:
        for number in heard:
            signal.signal(number, signal.SIG_DFL)
        if _unanswered:
            first = _unanswered[0]
            _unanswered.clear()
            raise Stopped(first)
