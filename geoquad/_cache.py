"""Values that are made when first asked for, and kept."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Cache:
    """Each is made once, however many threads ask, while others are made side by side."""

    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[object, Any]] = {}
        self._locks: dict[Hashable, threading.RLock] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cache, ()

    def lock(self, key: Hashable) -> threading.RLock:
        return self._locks.setdefault(key, threading.RLock())

    def get(self, key: Hashable, make: Callable[[], Value], variant: object = None) -> Value:
        """Of the `variant`s of one key, only the last is kept."""
        cached = self._values.get(key)
        if cached is None or cached[0] != variant:
            with self.lock(key):
                cached = self._values.get(key)
                if cached is None or cached[0] != variant:
                    self._values[key] = cached = variant, make()
        value: Value = cached[1]
        return value
