"""How kernels are compiled.

Numba's cache notices a change only in a kernel's own file, so a kernel calls helpers from its own
file alone. Kernels in different files talk through arrays.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# The Numba releases whose private cache interface `_load_quickly` has been tested with.
QUICK_LOADS = {(0, 68)}
_SETTINGS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: cached on disk, and run without the GIL."""
    try:
        compiled = numba.njit(cache=True, _nrt=True, **_SETTINGS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(_nrt=True, **_SETTINGS)(function)
    if numba.version_info.short in QUICK_LOADS and hasattr(compiled, "_cache"):
        compiled._cache.load_overload = partial(_load_quickly, compiled._cache)
    return compiled


def _load_quickly(cache: Any, signature: Any, context: Any) -> Any:
    """Numba's `load_overload`, less its import of the whole compiler: a third of a second."""
    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    It goes without reference counts: they are atomic, so threads that share an array would
    otherwise queue for its count at every call.
    """
    return numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_SETTINGS)(function)


class _CompileNotice(event.Listener):
    """Says, once, why the first run is slow."""

    said = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("geoquad.") and not self.said:
            self.said = True
            logging.getLogger("geoquad").warning(
                "geoquad: compiling kernels for this machine; later runs reuse them"
            )

    def on_end(self, ended: Any) -> None:
        """Nothing to add when a kernel is ready."""


event.register("numba:compile", _CompileNotice())
