"""The Dask cluster: the user's, or one on this machine, and running a stage's tasks on it."""

import logging
import os
import pickle
import pkgutil
import shutil
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from geoquad import __version__
from geoquad._cache import Cache
from geoquad._memory import usable_memory
from geoquad._threads import Pool, usable_cores
from geoquad.errors import (
    GeoquadError,
    OptionError,
    TooLargeError,
    WriteError,
    held_warnings,
    needs,
    warn,
)
from geoquad.options import positive_integer
from geoquad.tiled.scratch import new_path

if TYPE_CHECKING:
    from distributed import Client, Future

LEAST_MEMORY = 500e6  # bytes; a worker's libraries alone take over half of this
USUAL_MEMORY = 1e9  # by default, no more workers start than can have this much each
CONNECT_SECONDS = 10
TURNS = 12  # a stage goes to each thread in about so many lots, as each costs the scheduler time
IDLE_SECONDS = 120  # how long a cluster may be without workers that work
LOCAL_SETTINGS = {
    # Dask holds none of our data, so it has nothing to spill, and a paused worker would stay so.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # With Dask's own setting, glibc hands each freed array back to the system, and getting the
    # pages again takes a quarter of a worker's time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**27,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
    # These timers would take the scheduler more time than the tasks do.
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.worker.memory.monitor-interval": "500ms",
    "distributed.scheduler.work-stealing-interval": "5s",
}
AGAIN = "run again: finished tasks are kept."

Item = TypeVar("Item")
Made = TypeVar("Made")

log = logging.getLogger("geoquad")
_stages = Cache()  # in a worker: the work of the current stage, with the held layer and its index


class Cluster:
    def __init__(self, client: "Client", bars: Pool) -> None:
        self.client, self.bars = client, bars
        self.said: set[str] = set()  # the warnings so far
        self._stages = 0

    def __enter__(self) -> Self:
        self._check_versions()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, CancelledError):
            if self.client.status == "running":
                self.client.run(_forget, on_error="ignore")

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
        """The bytes that one task can count on. It waits for a worker."""
        self._result(self.client.submit(list, pure=False), "starting")
        self._check_versions()  # again, for workers that came late
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        shares = [x["memory_limit"] / x["nthreads"] for x in workers if x["memory_limit"]]
        return min(shares, default=USUAL_MEMORY)

    def work_in(self, scratch: Path, digest: str) -> None:
        """Take the folder for these inputs and options. Those for any others are removed."""
        self.folder = scratch / f"run-{digest}"
        for other in set(scratch.glob("run-*")) - {self.folder}:
            shutil.rmtree(other, ignore_errors=True)
        self.folder.mkdir(exist_ok=True)

    def sees(self, paths: Sequence[str]) -> bool:
        """Whether every worker has these same files."""
        ours = _stamps(paths)
        return all(x == ours for x in self.client.run(_stamps, paths, on_error="return").values())

    def run(
        self, label: str, work: Callable[[Item], Made], items: Sequence[Item], state: str = ""
    ) -> Generator[Made, None, None]:
        """`work(item)` for each item, in order.

        What an earlier run finished at the same stage and in the same `state` is taken up. The
        `work` goes to each worker once, through the folder, and the items through the scheduler.
        """
        self._stages += 1
        records = [self.folder / f"{label}-{self._stages}{state}-{k}" for k in range(len(items))]
        left = [k for k, path in enumerate(records) if not path.exists()]
        log.debug("%s: %d tasks, %d reused", label, len(items), len(items) - len(left))
        self._has_workers()  # raises if the scheduler has gone since the last stage
        dumps = import_module("cloudpickle").dumps
        (stage := new_path(self.folder)).write_bytes(dumps(work) if left else b"")
        size = len(left) // (TURNS * max(sum(self.client.nthreads().values()), 1)) + 1
        groups = {left[k]: left[k : k + size] for k in range(0, len(left), size)}
        # As bytes, so that Dask does not search the items for keys.
        tasks = [dumps((stage, [(records[k], items[k]) for k in x])) for x in groups.values()]
        futures = dict(zip(groups, self.client.map(_perform, tasks, pure=False), strict=True))
        fetched: dict[int, bytes] = {}
        try:
            with self.bars.counting(label, len(items), "tasks") as advance:
                for k, path in enumerate(records):
                    if k in futures:
                        fetched.update(zip(groups[k], self._result(futures[k], label), strict=True))
                        del futures[k]
                    made, said = pickle.loads(fetched.pop(k, b"") or path.read_bytes())
                    for message in [x for x in dict.fromkeys(said) if x not in self.said]:
                        self.said.add(message)
                        warn(message)
                    advance(1)
                    yield made
        finally:
            with suppress(Exception):
                if futures and self.client.status == "running":
                    self.client.cancel(list(futures.values()))
        stage.unlink()

    def _result(self, future: "Future", label: str) -> list[bytes]:
        staffed, done = time.monotonic(), threading.Event()
        future.add_done_callback(lambda _: done.set())
        try:
            while True:
                with suppress(TimeoutError):  # its worker died with the result, so it is redone
                    if done.wait(IDLE_SECONDS / 24):
                        return list(future.result(timeout=1))
                staffed = time.monotonic() if self._is_staffed() else staffed
                if time.monotonic() > staffed + IDLE_SECONDS:
                    raise self._idle()
        except (CancelledError, import_module("distributed.comm").CommClosedError) as failure:
            raise self._lost() from failure
        except import_module("distributed").KilledWorker as failure:
            raise TooLargeError(
                f"workers died again and again in the stage {label!r}, most likely for lack of "
                "memory. Raise --memory-limit, or lower --tile-size."
            ) from failure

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
            "memory limit. Start them with a higher --memory-limit, and run again."
        )

    def _lost(self) -> GeoquadError:
        return GeoquadError(f"the scheduler was lost. Start it, and {AGAIN}")


def _perform(task: bytes) -> list[bytes]:
    """In a worker."""
    stage, items = pickle.loads(task)
    if not stage.parent.is_dir():
        raise WriteError(
            f"a worker cannot see {stage.parent}. Put the output on a file system that all the "
            "workers share, under the same path."
        )
    work = _stages.get("work", lambda: pickle.loads(stage.read_bytes()), stage)
    return [_recorded(work, item, path) for path, item in items]


def _recorded(work: Callable[[Item], object], item: Item, path: Path) -> bytes:
    """What the work made, and what it warned of."""
    before = held_warnings.set(said := list[str]())
    try:
        record: bytes = import_module("cloudpickle").dumps((work(item), said))
    finally:
        held_warnings.reset(before)
    (draft := new_path(path.parent)).write_bytes(record)
    draft.replace(path)
    return record


def _forget() -> None:
    _stages.get("work", lambda: None)


def _stamps(paths: Sequence[str]) -> list[tuple[int, int]]:
    return [(about.st_size, about.st_mtime_ns) for about in map(os.stat, paths)]


@contextmanager
def connected(
    client: "Client | str | None", workers: int | None, memory: str | int | None
) -> Iterator["Client"]:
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
        yield client


def _sizes(workers: int | None, memory: str | int | None) -> tuple[int, int]:
    """How many local workers, and the bytes for each."""
    usable = usable_memory()
    limit = None
    if memory is not None:
        with suppress(ValueError, TypeError, AttributeError, OverflowError):
            limit = import_module("dask.utils").parse_bytes(memory)
        if limit is None or limit < LEAST_MEMORY:
            raise OptionError(f"memory_limit must be a size of 500MB or more, not {memory!r}.")
    if workers is None:
        workers = max(min(usable_cores(), int(usable // (limit or USUAL_MEMORY))), 1)
    workers = positive_integer("workers", workers)
    return workers, int(limit or max(usable / workers, LEAST_MEMORY))
