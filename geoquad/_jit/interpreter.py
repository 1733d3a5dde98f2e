"""Run a kernel as Python, with Numba's arithmetic, and undo the call if it is given up.

How long a call will take cannot be told from its arguments, and kernels write into them. So each
write is logged, and each loop looks at the clock.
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
    """The call is undone, and is left to compiled code."""


class _Call(threading.local):
    """The call that this thread is in."""

    writes: list[tuple[np.ndarray, Any, Any]]  # the array, the place, and what stood there
    loops: int
    may_go_on: Callable[[], bool]


_call = _Call()
_get, _set = np.ndarray.__getitem__, np.ndarray.__setitem__


class _Logged(np.ndarray):
    """A view of an argument, whose writes can be undone."""

    def __setitem__(self, place: Any, value: Any) -> None:
        old = _get(self, place)
        _call.writes.append((self, place, old.copy() if isinstance(old, np.ndarray) else old))
        _set(self, place, value)


class _Narrow(_Logged):
    """Of fewer than 64 bits. Numba widens such values to work with them, and NumPy does not."""

    def __getitem__(self, place: Any) -> Any:
        value = _get(self, place)
        if isinstance(value, np.ndarray):
            return value
        return np.float64(value) if isinstance(value, np.floating) else value.item()


def _range(*bounds: int) -> range:
    _call.loops += 1
    if not _call.loops % LOOPS_PER_LOOK and not _call.may_go_on():
        raise GaveUp
    return range(*bounds)


# Python has a `hypot` of its own, where Numba and NumPy call the C library's.
_BUILTINS = {"range": _range, "math": SimpleNamespace(**vars(math) | {"hypot": np.hypot})}


@cache
def _watched(function: Callable[..., Any]) -> Callable[..., Any]:
    helpers = {name: _watched(f) for name, f in globals_of(function).items() if is_helper(f)}
    return with_globals(function, helpers | _BUILTINS)


def _converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert each array and number of some nested tuples."""
    if not isinstance(value, tuple):
        return convert(value)
    return tuple.__new__(type(value), [_converted(item, convert) for item in value])


def _argument(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(_Logged if value.itemsize >= 8 else _Narrow)
    return np.float64(value) if isinstance(value, float) else value


def _result(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    return value.item() if isinstance(value, np.generic) else value


def arrays_in(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from arrays_in(item)


def interpret(
    function: Callable[..., Any], arguments: tuple[Any, ...], may_go_on: Callable[[], bool]
) -> Any:
    """The kernel's result, or `GaveUp` with the arguments as they were.

    It gives up too where Python raises and compiled code would carry on with a NaN or an infinity.
    """
    writes = _call.writes = []
    _call.loops, _call.may_go_on = 0, may_go_on
    try:
        with np.errstate(all="ignore"):
            return _converted(_watched(function)(*_converted(arguments, _argument)), _result)
    except (GaveUp, ArithmeticError, ValueError) as reason:
        for write in reversed(writes):
            _set(*write)
        raise GaveUp from reason
    finally:
        writes.clear()
