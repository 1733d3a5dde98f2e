"""Hand a kernel and its helpers to Numba."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, get_args

import numba
import numpy as np

from geoquad._jit import notice, primitives
from geoquad._jit.functions import globals_of, is_helper, with_globals, with_helpers
from geoquad._jit.signals import keeping_signals

# Numba has no public way to do what `internals` does. These releases were tested with it. Any other
# gets kernels that give the same answers, more slowly.
TESTED = (0, 61) <= numba.version_info.short <= (0, 68)
if TESTED:
    from geoquad._jit import internals

BYTECODE_A_SECOND = 2_500  # the bytes of it that Numba compiles, as measured on our kernels
OVERHEAD = 1.5  # seconds more for any kernel, as the first sets Numba up, and others follow
TICK = 0.01  # seconds

_OPTIONS = {"nogil": True, "error_model": "numpy"}
_SHAPE_THE_CODE = [
    Path(__file__).with_name(f"{x}.py") for x in ("indexing", "internals", "primitives")
]


class Compiled:
    """A kernel in Numba's hands. `dispatcher` loads or compiles it at its first call."""

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        self.wait = _seconds_to_compile(function)
        self.is_on_disk, self.spent_before, self._tally = False, 0.0, None
        if numba.config.DISABLE_JIT:
            self.dispatcher: Any = function
            return
        own = _for_numba(function)
        # Numba names its files after this, and would notice a change only in the kernel's own file.
        own.__qualname__ = f"{function.__name__}_{_digest(function)}"
        options = _OPTIONS | (internals.kernel_options(allocates) if TESTED else {})
        self.dispatcher = numba.njit(**options)(own)
        with suppress(RuntimeError):  # no folder has the kernel, and none can be written
            if TESTED:
                internals.enable_caching(self.dispatcher)
            else:
                self.dispatcher.enable_caching()
        notice.follow(self.dispatcher)
        self.dispatcher.compile = keeping_signals()(self.dispatcher.compile)
        if cache_path := self.dispatcher.stats.cache_path:
            folder = Path(cache_path)
            self.is_on_disk = any(folder.glob(f"*.{own.__qualname__}-*.nbc"))
            self._tally = folder / f"{own.__qualname__}.spent"
            with suppress(OSError):
                self.spent_before = self._tally.stat().st_size * TICK

    def note_spent(self, seconds: float) -> None:
        """Tell later runs what Python cost, as a file's length, so that any can add to it."""
        if self._tally and seconds > TICK:
            with suppress(OSError), self._tally.open("ab") as tally:
                tally.write(bytes(round(seconds / TICK)))


def _seconds_to_compile(function: Callable[..., Any]) -> float:
    bytecode = sum(len(each.__code__.co_code) for each in with_helpers(function))
    return OVERHEAD + bytecode / BYTECODE_A_SECOND


def _for_numba(function: Callable[..., Any]) -> Callable[..., Any]:
    helpers = {name: _helper(f) for name, f in globals_of(function).items() if is_helper(f)}
    return with_globals(function, helpers | primitives.BUILTINS)


@cache
def _helper(function: Callable[..., Any]) -> Callable[..., Any]:
    options = _OPTIONS | (internals.HELPER_OPTIONS if TESTED else {})
    return numba.njit(forceinline=True, **options)(_for_numba(function))


def _digest(function: Callable[..., Any]) -> str:
    """Changes with anything that the compiled code is made from."""
    digest = hashlib.sha256(repr([numba.__version__, _OPTIONS, *_ingredients(function)]).encode())
    for file in [Path(inspect.getfile(function)), *_SHAPE_THE_CODE]:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:10]


def _ingredients(value: Any) -> Iterator[object]:
    """Of a function: its code, and the helpers, constants and tuples' fields that it uses."""
    if inspect.isfunction(value):
        code = value.__code__
        yield code.co_code, code.co_names, [c for c in code.co_consts if not inspect.iscode(c)]
        parts = [*globals_of(value).values(), *value.__annotations__.values()]
    elif hasattr(value, "_fields"):
        yield value._fields
        parts = list(value.__annotations__.values())
    elif isinstance(value, int | float | tuple | np.generic | np.ndarray):
        yield repr(value)
        parts = []
    else:
        parts = list(get_args(value))
    for part in parts:
        yield from _ingredients(part)
