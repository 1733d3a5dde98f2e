"""The thread pool, and the progress bar that follows it."""

import copy
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain, count, islice, pairwise
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from geoquad._arrays import Ints, offsets, run_starts

if TYPE_CHECKING:
    from tqdm import tqdm

Task = TypeVar("Task")
Done = TypeVar("Done")

BAR_DELAY = 1.0  # seconds of a run before a bar shows by default
BRIEF = 0.3  # seconds; a stage that is over before this gets none, which would only flicker
BRIEF_RUN = 400_000  # vertices; no one call takes so long that Ctrl-C must get past it
LIGHT_WORK = 20_000  # vertices or rows; one pass over fewer is done before threads would start
POLL = 0.1  # seconds between looks at the tasks' progress


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of `size`. There is always one, so results can be joined."""
    return [slice(start, min(start + size, length)) for start in range(0, max(length, 1), size)]


def weighted_spans(weights: np.ndarray, budget: float) -> list[slice]:
    """Cut `range(len(weights))` into slices that each weigh about `budget`."""
    total = np.cumsum(weights)
    if not len(total) or total[-1] <= budget:
        return [slice(0, len(total))]
    cuts = np.searchsorted(total, np.arange(budget, total[-1], budget), side="right")
    edges = np.unique(np.concatenate([[0], cuts, [len(total)]])).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def grouped_spans(keys: Ints, weights: Ints, budget: float) -> list[slice]:
    """`weighted_spans` that part no run of equal keys."""
    starts = run_starts(keys)
    runs = weighted_spans(np.diff(offsets(weights)[starts]), budget)
    return [slice(starts[some.start], starts[some.stop]) for some in runs]


def emptying(held: list[Task]) -> Iterator[Task]:
    """The items of a list, which lets go of each as it is taken."""
    while held:
        yield held.pop(0)


def is_watched() -> bool:
    """Whether this is a notebook or a terminal."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def bar_start(wanted: bool | None) -> float:
    """When a run that starts now may show a bar: never, by default, if no one is watching."""
    if wanted is not None:
        return time.monotonic() if wanted else np.inf
    return time.monotonic() + BAR_DELAY if is_watched() else np.inf


class Pool:
    """The threads of one run.

    Threads live only as long as one `map`, so a pool is safe across a fork. They are daemons, and
    the caller only waits for them: Ctrl-C gets through even while GEOS is deep in one long call.
    """

    def __init__(self, threads: int | None = None, progress: bool | None = False) -> None:
        self.threads = threads or usable_cores()
        self._patience = 0 if progress else BRIEF
        self._bar_from, self._brief = bar_start(progress), False

    def at_most(self, threads: int) -> "Pool":
        pool = copy.copy(self)
        pool.threads = min(self.threads, threads)
        return pool

    def for_work(self, vertices: float) -> "Pool":
        """The pool for a run on this many vertices. With few, a lone task is not worth a thread."""
        pool = copy.copy(self)
        pool._brief = vertices < BRIEF_RUN
        return pool

    def for_one_pass(self, items: float) -> "Pool":
        """The pool for work that is in proportion to this many vertices or rows."""
        pool = self.for_work(items)
        pool.threads = 1 if items < LIGHT_WORK else self.threads
        return pool

    def map(
        self, work: Callable[[Task], Done], tasks: Sequence[Task], label: str = "working"
    ) -> list[Done]:
        """`work(task)` for each task, in the tasks' order. The first failure stops the rest."""
        if self._brief and self._patience and 1 in (len(tasks), self.threads):
            return [work(task) for task in tasks]
        results: dict[int, Done] = {}
        failures: dict[int, BaseException] = {}
        turns = count()
        stop = threading.Event()

        def serve() -> None:
            while not stop.is_set() and (turn := next(turns)) < len(tasks):
                try:
                    results[turn] = work(tasks[turn])
                except BaseException as failure:
                    failures[turn] = failure
                    stop.set()

        crew = [threading.Thread(target=serve, daemon=True) for _ in tasks[: self.threads]]
        bar, bar_from = None, max(self._bar_from, time.monotonic() + self._patience)
        try:
            for thread in crew:
                thread.start()
            for thread in crew:
                while True:
                    if bar is None and time.monotonic() >= bar_from:
                        bar = new_bar(label, len(tasks))
                    if bar is not None:
                        bar.update(len(results) - bar.n)
                    thread.join(POLL)
                    if not thread.is_alive():
                        break
        finally:
            stop.set()
            if bar is not None:
                bar.close()
        if failures:
            raise failures[min(failures)]
        return [results[turn] for turn in range(len(tasks))]

    def stream(self, work: Callable[[Task], Done], tasks: Iterable[Task]) -> Iterator[Done]:
        """`work(task)` for each task, in order. The threads run ahead by a task each, and no more.

        The tasks are taken in the caller's thread, so that they may warn and be interrupted.
        """
        tasks, running = iter(tasks), deque[Future[Done]]()
        ahead = list(islice(tasks, 2))
        if len(ahead) < 2 or self.threads == 1:
            yield from map(work, chain(emptying(ahead), tasks))
            return
        crew = ThreadPoolExecutor(self.threads)
        try:
            for task in chain(emptying(ahead), tasks):
                running.append(crew.submit(work, task))
                del task
                if len(running) > self.threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            crew.shutdown(wait=False, cancel_futures=True)

    def read_ahead(self, items: Generator[Task, None, None]) -> Generator[Task, None, None]:
        """The items, each made in a thread while the one before it is in use.

        The first may take a pass over a whole file, so it is made here, where Ctrl-C reaches it.
        """
        with closing(items), ThreadPoolExecutor(1) as reader:
            if self.threads == 1:
                yield from items
            held = list(islice(items, 1))
            while held:
                coming = reader.submit(list, islice(items, 1))
                yield held.pop()
                held = coming.result()

    @contextmanager
    def counting(
        self, label: str, total: int | None, unit: str = "rows"
    ) -> Iterator[Callable[[int], object]]:
        """A bar of the rows done of all, and the time left. It gives a function to add to them."""
        if self._bar_from == np.inf:
            yield lambda rows: None
            return
        from tqdm import tqdm

        delay = max(self._bar_from - time.monotonic(), 0)
        looks = {"leave": False, "unit": f" {unit}", "unit_scale": unit == "rows"}
        with tqdm(desc=label, total=total, delay=delay, **looks) as bar:
            yield bar.update

    def shares(self, length: int, least: int = 64, most: int = 16384) -> list[slice]:
        """Cut rows into enough tasks that a slow one leaves no thread idle for long."""
        return spans(length, min(max(length // (8 * self.threads), least), most))

    def rowwise(
        self, function: Callable[..., np.ndarray], *arrays: np.ndarray, label: str = "working"
    ) -> np.ndarray:
        """`function(*arrays)`, computed a share of the rows at a time."""

        def work(rows: slice) -> np.ndarray:
            return function(*(array[rows] for array in arrays))

        return np.concatenate(self.map(work, self.shares(len(arrays[0])), label))


class _OneThread(Pool):
    """For work that is already in a thread, or is too brief for one."""

    def map(
        self, work: Callable[[Task], Done], tasks: Sequence[Task], label: str = "working"
    ) -> list[Done]:
        return [work(task) for task in tasks]


ONE_THREAD = _OneThread(1)


def new_bar(label: str, total: int | None) -> "tqdm[None]":
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}" if total else "{desc}"
    return tqdm(desc=label, total=total, leave=False, bar_format=layout)
