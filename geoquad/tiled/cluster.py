"""The Dask cluster: the user's, or one on this machine, and running a stage's tasks on it."""

import logging
import pkgutil
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from geoquad import __version__
from geoquad._memory import usable_memory
from geoquad._threads import POLL, usable_cores
from geoquad.errors import GeoquadError, OptionError, TooLargeError, needs
from geoquad.options import positive_integer
from geoquad.tiled.progress import Progress
from geoquad.tiled.scratch import recalled, recorded

LEAST_MEMORY = 500e6  # bytes; a worker's libraries alone take over half of this
USUAL_MEMORY = 1e9  # by default, no more workers start than can have this much each
CONNECT_SECONDS = 10
IDLE_SECONDS = 120  # how long a cluster may be without workers that work
LOCAL_SETTINGS = {
    # Dask holds none of our data, so it has nothing to spill, and a paused worker would stay so.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}
AGAIN = "run again: finished tiles are kept."

log = logging.getLogger("geoquad")


class Cluster:
    def __init__(self, client: Any, progress: Progress) -> None:
        self.client, self.progress = client, progress
        self._check_versions()
        # One worker compiles the kernels for all, while the sources are read.
        self._warm = [client.submit(_compile, pure=False)]
        self._warm += [client.submit(_load, pure=False) for _ in list(client.nthreads())[1:]]

    def _check_versions(self) -> None:
        """The scheduler unpacks tasks too, so it needs the package as much as the workers do."""
        self._has_workers()
        ask = pkgutil.resolve_name, "geoquad:__version__"  # nothing of ours need be there to run it
        try:
            found = {"the scheduler": self.client.run_on_scheduler(*ask)}
        except ImportError:
            found = {"the scheduler": None}
        for address, answer in self.client.run(*ask, on_error="return").items():
            if not isinstance(answer, OSError):  # as from a worker that has just died
                found[f"the worker at {address}"] = answer if isinstance(answer, str) else None
        for who, theirs in found.items():
            if theirs != __version__:
                raise GeoquadError(
                    f"{who} has {f'geoquad {theirs}' if theirs else 'no geoquad'}. Install "
                    f"geoquad {__version__} there, as it is here, and start it again."
                )

    def memory(self) -> float:
        """The bytes that one task can count on."""
        self._results(self._warm, "starting", 0)
        self._check_versions()  # again, for workers that came late
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        shares = [x["memory_limit"] / x["nthreads"] for x in workers if x["memory_limit"]]
        return min(shares, default=USUAL_MEMORY)

    def run(
        self, label: str, work: Callable[..., Any], tasks: Sequence[tuple[Path, tuple[Any, ...]]]
    ) -> list[Any]:
        """`work(path, *arguments)` for each task that no earlier run has finished."""
        results = [recalled(path) for path, _ in tasks]
        left = [k for k, result in enumerate(results) if result is None]
        log.debug("%s: %d tasks, %d reused", label, len(tasks), len(tasks) - len(left))
        self._has_workers()  # raises if the scheduler has gone since the last stage
        futures = [self.client.submit(_Call(work, *tasks[k]), pure=False) for k in left]
        for k, result in zip(
            left, self._results(futures, label, len(tasks) - len(left)), strict=True
        ):
            results[k] = result
        return results

    def _results(self, futures: list[Any], label: str, reused: int) -> list[Any]:
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(finished.put)
        results: dict[Any, Any] = {}
        staffed = asked = time.monotonic()
        try:
            while len(results) < len(futures):
                self.progress.show(label, reused + len(results), reused + len(futures))
                try:
                    future = finished.get(timeout=POLL)
                except queue.Empty:
                    if time.monotonic() > asked + 1:
                        asked = time.monotonic()
                        staffed = asked if self._is_staffed() else staffed
                    if asked > staffed + IDLE_SECONDS:
                        raise self._idle() from None
                    continue
                try:
                    results[future.key] = future.result(timeout=1)
                except TimeoutError:  # its worker died with the result, so it is being redone
                    finished.put(future)
                    self._has_workers()
        except BaseException as failure:
            with suppress(Exception):
                if self.client.status == "running":
                    self.client.cancel(futures)
            if isinstance(failure, CancelledError) or type(failure).__name__ == "CommClosedError":
                raise self._lost() from failure
            if isinstance(failure, import_module("distributed").KilledWorker):
                raise TooLargeError(
                    f"workers died again and again while {label}, most likely for lack of memory. "
                    "Raise --memory-limit, or lower --tile-size."
                ) from failure
            raise
        return [results[future.key] for future in futures]

    def _has_workers(self) -> bool:
        if self.client.status != "running":
            raise self._lost()
        try:
            return bool(self.client.nthreads())
        except OSError:
            raise self._lost() from None

    def _is_staffed(self) -> bool:
        if not self._has_workers():
            return False
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return any(each["status"] != "paused" for each in workers)

    def _idle(self) -> GeoquadError:
        if not self._has_workers():
            return GeoquadError(f"the cluster has no workers. Start `dask worker`, and {AGAIN}")
        return TooLargeError(
            f"all workers have been paused for {IDLE_SECONDS} s, as Dask does when they near their "
            f"memory limit. Start them with a higher --memory-limit, and {AGAIN}"
        )

    def _lost(self) -> GeoquadError:
        return GeoquadError(f"the scheduler was lost. Start it, and {AGAIN}")


class _Call:
    """A task as one opaque object, so that Dask does not search its arguments for keys."""

    def __init__(self, work: Callable[..., Any], path: Path, arguments: tuple[Any, ...]) -> None:
        self.__name__ = work.__name__
        self.arguments: tuple[Any, ...] = (work, path, *arguments)

    def __call__(self) -> Any:
        return recorded(*self.arguments)


def _load() -> None:
    """Being sent this function is what makes a worker import the package."""


def _compile() -> None:
    import geopandas
    import shapely

    from geoquad.analysis.overlaps import overlaps

    overlaps(geopandas.GeoSeries(shapely.box([0, 1], [0, 1], [2, 3], [2, 3])), progress=False)


@contextmanager
def cluster_of(client: Any, workers: Any, memory: Any, progress: Progress) -> Iterator[Cluster]:
    """Whatever is opened here is closed here; a client that is given stays open."""
    distributed, dask = needs("distributed", "dask"), needs("dask", "dask")
    if client is not None and (workers is not None or memory is not None):
        raise OptionError(
            "--workers and --memory-limit are for a cluster that geoquad starts. Leave them out, "
            "and give yours its limits with `dask worker`."
        )
    with ExitStack() as stack:
        if client is None:
            workers, memory = _sizes(workers, memory)
            with dask.config.set(LOCAL_SETTINGS):  # workers take their copy as they start
                local = distributed.LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    memory_limit=memory,
                    host="127.0.0.1",
                    scheduler_port=0,
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            stack.enter_context(local)
            client = stack.enter_context(distributed.Client(local, set_as_default=False))
        elif isinstance(client, str):
            try:
                opened = distributed.Client(client, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, RuntimeError) as error:
                raise OptionError(
                    f"no Dask scheduler can be reached at {client}. Check the address, such as "
                    "tcp://127.0.0.1:8786, and that `dask scheduler` is running."
                ) from error
            client = stack.enter_context(opened)
        elif not isinstance(client, distributed.Client) or client.status != "running":
            raise OptionError(
                "client must be an open distributed.Client, or a scheduler's address."
            )
        yield Cluster(client, progress)


def _sizes(workers: Any, memory: Any) -> tuple[int, int]:
    """How many local workers, and the bytes for each."""
    room = usable_memory()
    limit = None
    if memory is not None:
        with suppress(ValueError, TypeError, AttributeError, OverflowError):
            limit = import_module("dask.utils").parse_bytes(memory)
        if limit is None or limit < LEAST_MEMORY:
            raise OptionError(f"memory_limit must be a size of 500MB or more, not {memory!r}.")
    if workers is None:
        workers = max(min(usable_cores(), int(room // (limit or USUAL_MEMORY))), 1)
    workers = positive_integer("workers", workers)
    return workers, int(limit or max(room / workers, LEAST_MEMORY))
