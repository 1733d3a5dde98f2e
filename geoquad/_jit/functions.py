"""What a kernel is built from: helpers, and a few primitives."""

import math
from collections.abc import Callable, Iterator, Mapping
from types import CodeType, FunctionType
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba compiles a helper once more for each literal that it is passed, unless that has a type.
ZERO: Any = np.int64(0)

_helpers: set[Callable[..., Any]] = set()


def helper(function: Function) -> Function:
    """Mark a function that kernels call, and that allocates nothing.

    It is compiled without reference counts: they are atomic, so threads that share an array would
    otherwise queue for its count at every call.
    """
    _helpers.add(function)
    return function


def is_helper(value: object) -> bool:
    return isinstance(value, FunctionType) and value in _helpers


def prefetch(array: np.ndarray, row: int) -> None:
    """In a kernel, start to load a row into the cache. Nothing is read, so any row is safe."""


def square(value: float) -> float:
    """For `value ** 2` in a kernel, which Python and Numba can round differently."""
    return value * value


def divide(above: float, below: float) -> float:
    """For a quotient in a kernel that may well be infinite or NaN, where Python would raise."""
    return above / below if below else above * math.copysign(math.inf, below)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def globals_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The names of its module that a function uses."""
    module = function.__globals__
    return {name: module[name] for name in _names(function.__code__) if name in module}


def with_helpers(function: Callable[..., Any]) -> set[Callable[..., Any]]:
    """A function, and all the helpers that it leads to."""
    called = (with_helpers(each) for each in globals_of(function).values() if is_helper(each))
    return {function}.union(*called)


def with_globals(function: Callable[..., Any], names: Mapping[str, object]) -> FunctionType:
    """A copy of a function, for which these names have other meanings."""
    own = {"__name__": function.__module__, **globals_of(function), **names}
    return FunctionType(function.__code__, own, argdefs=function.__defaults__)
