import errno
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import dask
import pytest
import shapely
from distributed import Client, LocalCluster

import geoquad
from geoquad.tiled import cluster
from tests.conftest import ROOT
from tests.tiled.conftest import assert_same_rows, scattered

TILED = ("overlaps", "in.parquet", "-o", "out.parquet", "--tile-size", "30")


@pytest.fixture
def layer(tmp_path):
    layer = scattered(1500)
    layer.to_parquet(tmp_path / "in.parquet")
    return layer


@contextmanager
def started(folder, *arguments):
    settings = {"env": {**os.environ, "PYTHONPATH": str(ROOT)}, "start_new_session": True}
    with (folder / "log.txt").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", *arguments], cwd=folder, stderr=log, **settings
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.01)


def finished(folder):
    return list(folder.glob(".out.parquet.tiles/run-*/answer-*.json"))


@pytest.mark.slow
def test_a_killed_worker_costs_only_its_tiles_and_a_killed_scheduler_is_told(layer, tmp_path):
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    local += "--scheduler-file", "cluster.json"
    worker = "dask", "worker", "--no-nanny", "--nthreads", "1", *local
    with (
        started(tmp_path, "dask", "scheduler", "--port", "0", *local) as scheduler,
        started(tmp_path, *worker) as doomed,
        started(tmp_path, *worker),
        Client(scheduler_file=str(tmp_path / "cluster.json"), set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=120)
        with started(tmp_path, "geoquad", *TILED, "--scheduler", client.scheduler.address) as run:
            wait_for(lambda: len(finished(tmp_path)) >= 4, run)
            doomed.kill()
            assert not (tmp_path / "out.parquet").exists()
            assert run.wait(300) == 0, (tmp_path / "log.txt").read_text()
        assert len(client.nthreads()) == 1
        assert_same_rows(tmp_path / "out.parquet", geoquad.overlaps(layer))

        (tmp_path / "out.parquet").unlink()
        with started(tmp_path, "geoquad", *TILED, "--scheduler", client.scheduler.address) as run:
            wait_for(lambda: finished(tmp_path), run)
            scheduler.kill()
            assert run.wait(300) == 2
        assert "error: the scheduler was lost" in (tmp_path / "log.txt").read_text()
        assert finished(tmp_path) and not (tmp_path / "out.parquet").exists()


def test_a_killed_command_takes_up_its_finished_tiles(layer, tmp_path, command):
    with started(tmp_path, "geoquad", *TILED, "--workers", "2") as run:
        wait_for(lambda: len(finished(tmp_path)) >= 4, run)
    done = len(finished(tmp_path))
    assert not (tmp_path / "out.parquet").exists()
    again = command(*TILED, "--workers", "2", "-v", "--progress")
    assert again.returncode == 0, again.stderr
    assert re.search(rf"answering: \d+ tasks, {done} reused", again.stderr)
    assert re.search(r"answering: +\d+%", again.stderr)
    assert_same_rows(tmp_path / "out.parquet", geoquad.overlaps(layer))
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("change", ["input", "option"])
def test_a_full_disk_is_told_and_stale_tiles_are_not_reused(client, tmp_path, monkeypatch, change):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "full")

    layer, path, options = scattered(100), tmp_path / "out.parquet", {}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(geoquad.WriteError, match=r"No space left.*disk has room"):
            geoquad.tiled.overlaps(layer, output=path, client=client)
    assert finished(tmp_path) and not path.exists()
    if change == "input":
        layer.loc[0, "geometry"] = shapely.box(0, 0, 50, 50)
    else:
        options["min_area"] = 3
    geoquad.tiled.overlaps(layer, output=path, client=client, **options)
    assert_same_rows(path, geoquad.overlaps(layer, **options))


def test_an_unreachable_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("geoquad.tiled.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(geoquad.OptionError, match=address):
            geoquad.tiled.overlaps(scattered(5), output=tmp_path / "out.parquet", client=address)


def test_bad_input_is_named_and_leaves_nothing(client, tmp_path):
    layer, where = scattered(50), {"output": tmp_path / "out.parquet", "client": client}
    layer.loc[31, "geometry"] = shapely.Polygon([(0, 0), (3, 3), (3, 0), (0, 3)])
    with pytest.raises(geoquad.GeometryError, match="feature 31 is invalid"):
        geoquad.tiled.overlaps(layer, invalid="raise", **where)
    with pytest.raises(geoquad.OptionError, match="no column 'name'"):
        geoquad.tiled.overlaps(layer, id="name", **where)
    with pytest.raises(geoquad.GeometryError, match="needs polygons"):
        geoquad.tiled.coverage(layer[:9], layer[:9].centroid, **where)
    with pytest.raises(geoquad.OptionError, match="500MB"):
        geoquad.tiled.overlaps(layer, output=where["output"], memory_limit="lots")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "words"),
    [([], "-o OUT.parquet"), (["-o", "out.gpkg"], ".parquet"), (["-o", "in.parquet"], "an input")],
)
def test_the_command_refuses_an_output_that_it_cannot_write(layer, command, flags, words):
    done = command("overlaps", "in.parquet", "--workers", "1", *flags)
    assert done.returncode == 2 and words in done.stderr


def test_a_run_that_plainly_will_not_fit_names_the_flags(layer, tmp_path, monkeypatch):
    monkeypatch.setattr("geoquad._memory.usable_memory", lambda: 100_000)
    with pytest.raises(geoquad.TooLargeError, match=r"in\.parquet.*--workers 2 --memory-limit"):
        geoquad.overlaps(tmp_path / "in.parquet")


@pytest.mark.parametrize("where", ["scheduler", "worker"])
@pytest.mark.parametrize(("version", "said"), [(None, "no geoquad"), ("0.0.1", "geoquad 0.0.1")])
def test_a_cluster_needs_this_version_everywhere(client, tmp_path, where, version, said):
    def pretend(version):
        import geoquad

        geoquad.__version__ = version

    ours = cluster.__version__  # the scheduler shares this process
    run = client.run_on_scheduler if where == "scheduler" else client.run
    run(pretend, version)
    try:
        with pytest.raises(geoquad.GeoquadError, match=f"the {where}.* has {said}. Install"):
            geoquad.tiled.overlaps(scattered(5), output=tmp_path / "a.parquet", client=client)
    finally:
        run(pretend, ours)


@pytest.mark.slow
def test_workers_that_stay_paused_are_told_of(tmp_path, monkeypatch):
    monkeypatch.setattr("geoquad.tiled.cluster.IDLE_SECONDS", 1)
    settings = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        dask.config.set({"distributed.worker.memory.pause": 0.001}),
        LocalCluster(n_workers=1, memory_limit="2GB", host="127.0.0.1", **settings) as local,
        Client(local, set_as_default=False) as client,
        pytest.raises(geoquad.TooLargeError, match=r"paused.*--memory-limit"),
    ):
        geoquad.tiled.overlaps(scattered(5), output=tmp_path / "a.parquet", client=client)
