"""Run a kernel as Python, in such a way that the call can be given up.

How long a call will take cannot be told from its arguments, so its loops look at the clock. It
works on copies of its arrays, and what it wrote there is copied back only if it ends. It sees them
as memoryviews, whose items are Python's own numbers: several times faster than NumPy's, and as wide
as Numba makes them.
"""

import math
import threading
from collections.abc import Callable, Iterator
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from geoquad._jit.functions import globals_of, is_helper, with_globals

LOOPS_PER_LOOK = 64  # at the clock, which is a system call


class GaveUp(Exception):
    """The call has changed nothing, and is left to compiled code."""


class _Call(threading.local):
    """The call that this thread is in."""

    loops: int
    may_go_on: Callable[[], bool]


_call = _Call()


def _range(*bounds: int) -> range:
    _call.loops += 1
    if not _call.loops % LOOPS_PER_LOOK and not _call.may_go_on():
        raise TimeoutError
    return range(*bounds)


def _viewed(make: Callable[..., Any]) -> Callable[..., memoryview]:
    return lambda *arguments: memoryview(make(*arguments))


_MAKERS = {name: _viewed(vars(np)[name]) for name in ("arange", "empty", "full", "ones", "zeros")}
_MEANINGS = {
    "range": _range,
    "np": SimpleNamespace(**vars(np) | _MAKERS),
    # Python has a `hypot` of its own, where Numba and NumPy call the C library's.
    "math": SimpleNamespace(**vars(math) | {"hypot": lambda x, y: float(np.hypot(x, y))}),
    "ZERO": 0,
}


@cache
def _watched(function: Callable[..., Any]) -> Callable[..., Any]:
    helpers = {name: _watched(f) for name, f in globals_of(function).items() if is_helper(f)}
    return with_globals(function, helpers | _MEANINGS)


def arrays_in(value: object) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from arrays_in(item)


def _converted(value: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """Some nested tuples with plain numbers, and with each array of this kind converted."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_converted(item, kind, convert) for item in value])
    if isinstance(value, kind):
        return convert(value)
    return value.item() if isinstance(value, np.generic) else value


def interpret(
    function: Callable[..., Any], arguments: tuple[Any, ...], may_go_on: Callable[[], bool]
) -> Any:
    """The kernel's result, or `GaveUp` with the arguments as they were.

    It gives up too wherever Python raises: compiled code may carry on, with a NaN or an infinity.
    """
    arrays = {id(array): array for array in arrays_in(arguments)}
    before = {key: array.copy() for key, array in arrays.items()}
    after = {key: array.copy() for key, array in before.items()}
    views = _converted(arguments, np.ndarray, lambda array: after[id(array)].data)
    _call.loops, _call.may_go_on = 0, may_go_on
    try:
        with np.errstate(all="ignore"):
            result = _watched(function)(*views)
    except Exception as reason:
        raise GaveUp from reason
    for key, array in arrays.items():
        # Other threads may be writing other items, and views may overlap.
        bits = f"u{array.itemsize}"
        written = after[key].view(bits) != before[key].view(bits)
        if written.any():
            array[written] = after[key][written]
    return _converted(result, memoryview, np.asarray)
