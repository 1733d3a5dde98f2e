"""How kernels are compiled.

Numba's cache notices a change only in a kernel's own file. So each such file ends with a digest of
the helpers, constants and tuples that it borrows, and a test holds that up to date.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.extending import lower_builtin, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba compiles a helper once more for each literal that it is passed, unless that has a type.
ZERO: Any = np.int64(0)

# Numba has no public way to compile without reference counts, or to prefetch. These releases were
# tested with its private parts. Any other gets kernels that give the same answers, more slowly.
TESTED = (0, 61) <= numba.version_info.short <= (0, 68)
_PUBLIC = {"nogil": True, "error_model": "numpy"}
_COUNTED = {"_nrt": True, "no_cfunc_wrapper": True}
_UNCOUNTED = {"_nrt": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: cached on disk, and run without the GIL."""
    return _cached(function, _COUNTED)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so goes without reference counts, as a `helper` does."""
    return _cached(function, _COUNTED | {"_nrt": False})


def _cached(function: Function, private: dict[str, bool]) -> Function:
    options = _PUBLIC | (private if TESTED else {})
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


def prefetch(array: np.ndarray, row: int) -> None:
    """In a kernel, start to load a row into the cache. Nothing is read, so any row is safe."""


@lower_builtin(prefetch, types.Array, types.Integer)
def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if not TESTED:
        return context.get_dummy_value()
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    offset = builder.mul(row, builder.extract_value(array.strides, 0))
    address = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
    for_reading, keep, as_data = map(cgutils.int32_t, (0, 3, 1))
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(function, [address, for_reading, keep, as_data])
    return context.get_dummy_value()


type_callable(prefetch)(lambda context: lambda array, row: types.none)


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
