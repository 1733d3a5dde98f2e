"""When a kernel runs as Python, and when as compiled code.

Python is some hundreds of times slower, but starts at once. So it is used until it has cost about
as much as the wait for compiled code would: a little if that is on disk, and more if it is not.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, update_wrapper
from time import thread_time
from typing import TYPE_CHECKING, Any, cast

from geoquad._jit.functions import Function
from geoquad._jit.interpreter import GaveUp, arrays_in, interpret

if TYPE_CHECKING:
    from geoquad._jit.compiler import Compiled

LOAD_SECONDS = 0.5  # to import Numba, and load a job's kernels from disk
COMPILE_SECONDS = 1.0  # to compile an ordinary kernel
ONE_JOB = 60  # calls of kernels; a program that makes more is likely to go on asking
LARGE = 300_000  # values in an array; with more, Python is not even tried


@dataclass
class _Spent:
    """On running kernels as Python."""

    seconds: float = 0.0
    calls: int = 0


_process = _Spent()
_always = False


def always_compile() -> None:
    """From now on, run no kernel as Python in this process."""
    global _always
    _always = True


class Kernel:
    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        update_wrapper(self, function)
        self.function, self.allocates = function, allocates
        self._spent = _Spent()
        self._run: Callable[..., Any] = self._choose

    def __call__(self, *arguments: Any) -> Any:
        return self._run(*arguments)

    @cached_property
    def compiled(self) -> "Compiled":
        from geoquad._jit.compiler import Compiled

        _process.seconds += LOAD_SECONDS  # Numba is paid for now
        return Compiled(self.function, self.allocates)

    def _stays_python(self, seconds: float) -> bool:
        """Whether Python is still the better way, this far into a call."""
        if _process.seconds + seconds < LOAD_SECONDS and _process.calls < ONE_JOB:
            return True
        return self._spent.seconds + seconds < COMPILE_SECONDS and not self.compiled.is_on_disk

    def _choose(self, *arguments: Any) -> Any:
        is_small = all(array.size <= LARGE for array in arrays_in(arguments))
        if is_small and not _always and self._stays_python(0):
            with suppress(GaveUp):
                return self._interpret(arguments)
        self._run = self.compiled.dispatcher
        return self._run(*arguments)

    def _interpret(self, arguments: tuple[Any, ...]) -> Any:
        start = thread_time()
        try:
            return interpret(
                self.function, arguments, lambda: self._stays_python(thread_time() - start)
            )
        finally:
            for spent in (self._spent, _process):
                spent.seconds += thread_time() - start
                spent.calls += 1


def kernel(function: Function) -> Function:
    """A function that Python calls, with its arguments by position. Compiled, it frees the GIL."""
    return cast(Function, Kernel(function, allocates=True))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so goes without reference counts, as a `helper` does."""
    return cast(Function, Kernel(function, allocates=False))
