"""Kernels: loops over arrays, which run as Python while a job is small, and compiled after that.

`dispatch` chooses between `interpreter` and `compiler`. Only the last imports Numba.
"""

from geoquad._jit.dispatch import always_compile, expect, is_at_hand, kernel, lean_kernel
from geoquad._jit.functions import ZERO, divide, helper, prefetch, square

__all__ = [
    "ZERO",
    "always_compile",
    "divide",
    "expect",
    "helper",
    "is_at_hand",
    "kernel",
    "lean_kernel",
    "prefetch",
    "square",
]
