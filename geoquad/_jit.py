"""How kernels are compiled.

Numba's cache notices a change only in a kernel's own file. So each such file ends with a digest of
the helpers, constants and tuples that it borrows, and a test holds that up to date.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba compiles a helper once more for each literal that it is passed, unless that has a type.
ZERO: Any = np.int64(0)

# Numba has no public way to compile without reference counts. These releases were tested with its
# private options. Any other gets kernels that give the same answers, more slowly.
TESTED = (0, 61) <= numba.version_info.short <= (0, 68)
_PUBLIC = {"nogil": True, "error_model": "numpy"}
_COUNTED = {"_nrt": True, "no_cfunc_wrapper": True}
_UNCOUNTED = {"_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: cached on disk, and run without the GIL."""
    options = _PUBLIC | (_COUNTED if TESTED else {})
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(**options)(function)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    It goes without reference counts: they are atomic, so threads that share an array would
    otherwise queue for its count at every call.
    """
    return numba.njit(forceinline=True, **_PUBLIC, **(_UNCOUNTED if TESTED else {}))(function)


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
