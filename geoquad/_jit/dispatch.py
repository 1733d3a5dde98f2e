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

LOAD_SECONDS = 0.4  # to import Numba, and load a job's kernels from disk
ONE_JOB = 60  # calls of kernels; a program that makes more is likely to go on asking
LARGE = 2_400_000  # bytes under an array; with more, Python is not even tried
WHEN_BUSY = 0.04  # of Python's usual time; more of the same work is likely to come
RUNS = 3  # all processes together give a kernel this many times the Python that one does


@dataclass
class _Process:
    """What kernels as Python have cost it."""

    seconds: float = 0.0
    calls: int = 0
    has_numba: bool = False
    is_busy: bool = False  # it has a large job, or has needed compiled code
    always_compiles: bool = False


_process = _Process()


def always_compile() -> None:
    """From now on, run no kernel as Python in this process."""
    _process.always_compiles = True


def expect(vertices: float) -> None:
    """Say how large some work is that kernels will see only in small tasks."""
    _process.is_busy |= bool(16 * vertices > LARGE)


def are_small(arguments: tuple[object, ...]) -> bool:
    # The items of a view can overlap, as numbers in WKB do.
    sizes = (a.size * (1 if a.strides == (1,) else a.itemsize) for a in arrays_in(arguments))
    return all(size <= LARGE for size in sizes)


class Kernel:
    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        update_wrapper(self, function)
        self.function, self.allocates = function, allocates
        self._seconds = 0.0  # as Python
        self._run: Callable[..., Any] = self._choose

    def __call__(self, *arguments: Any) -> Any:
        return self._run(*arguments)

    @property
    def is_compiled(self) -> bool:
        return self._run != self._choose

    @cached_property
    def compiled(self) -> "Compiled":
        from geoquad._jit.compiler import Compiled

        _process.has_numba = True
        return Compiled(self.function, self.allocates)

    def _stays_python(self, seconds: float) -> bool:
        """Whether Python is still the better way, this far into a call."""
        is_brief = _process.seconds + seconds < LOAD_SECONDS and _process.calls < ONE_JOB
        if is_brief and not (_process.has_numba or _process.is_busy):
            return True
        compiled, share = self.compiled, WHEN_BUSY if _process.is_busy else 1
        return (
            not compiled.is_on_disk
            and self._seconds + seconds < share * compiled.wait
            and compiled.spent_before < RUNS * compiled.wait
        )

    def _choose(self, *arguments: Any) -> Any:
        if not _process.always_compiles and are_small(arguments) and self._stays_python(0):
            with suppress(GaveUp):
                return self._interpret(arguments)
        _process.is_busy, self._run = True, self.compiled.dispatcher
        return self._run(*arguments)

    def _interpret(self, arguments: tuple[Any, ...]) -> Any:
        start = thread_time()
        try:
            return interpret(
                self.function, arguments, lambda: self._stays_python(thread_time() - start)
            )
        finally:
            seconds = thread_time() - start
            self._seconds += seconds
            _process.seconds += seconds
            _process.calls += 1
            if _process.has_numba:
                self.compiled.note_spent(seconds)


def is_at_hand(function: Callable[..., Any]) -> bool:
    """Whether a kernel's compiled code is to be had without a wait."""
    own = cast(Kernel, function)
    return own.is_compiled or (_process.has_numba and own.compiled.is_on_disk)


def kernel(function: Function) -> Function:
    """A function that Python calls, with its arguments by position. Compiled, it frees the GIL."""
    return cast(Function, Kernel(function, allocates=True))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so goes without reference counts, as a `helper` does."""
    return cast(Function, Kernel(function, allocates=False))
