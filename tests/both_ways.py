"""Make kernels' calls as Python too, and compare. For any tests: `pytest -p tests.both_ways`."""

import threading
from collections import Counter, defaultdict
from time import thread_time
from traceback import format_exception

import numpy as np
import pytest

from geoquad._jit.dispatch import Kernel, are_small
from geoquad._jit.interpreter import GaveUp, arrays_in, interpret


def same(a, b):
    if isinstance(a, tuple | list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, np.ndarray):
        alike = type(b) is np.ndarray and a.dtype == b.dtype
        return alike and np.array_equal(a, b, equal_nan=a.dtype.kind == "f")
    return type(a) is type(b) and (a == b or (a != a and b != b))


class BothWays:
    """Once a kernel has `agreed`, it gets only so many `seconds` as Python."""

    def __init__(self, seconds):
        self.seconds, self.lock = seconds, threading.Lock()
        self.spent, self.agreed, self.faults = Counter(), Counter(), defaultdict(set)

    def patch(self, monkeypatch):
        monkeypatch.setattr(Kernel, "__call__", lambda kernel, *given: self.call(kernel, given))

    def call(self, kernel, given):
        name, arrays = f"{kernel.__module__}.{kernel.__name__}", list(arrays_in(given))
        is_done = self.agreed[name] and self.spent[name] > self.seconds
        if is_done or not are_small(given):
            return kernel.compiled.dispatcher(*given)
        with self.lock:
            before, start = [array.copy() for array in arrays], thread_time()
            try:
                result = interpret(kernel.function, given, lambda: thread_time() - start < 2)
            except GaveUp as reason:
                if not isinstance(reason.__cause__, TimeoutError):
                    self.faults[name].add("".join(format_exception(reason.__cause__)[-2:]))
                return kernel.compiled.dispatcher(*given)
            finally:
                self.spent[name] += thread_time() - start
            after = [array.copy() for array in arrays]
            for array, old in zip(arrays, before, strict=True):
                if array.flags.writeable:
                    array[...] = old
            expected = kernel.compiled.dispatcher(*given)
            if same(expected, result) and same(arrays, after):
                self.agreed[name] += 1
            else:
                self.faults[name].add("differs")
        return expected


@pytest.fixture(autouse=True)
def both_ways(monkeypatch):
    check = BothWays(seconds=0.03)
    check.patch(monkeypatch)
    yield
    assert not check.faults, dict(check.faults)
