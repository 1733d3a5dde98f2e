import errno
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib import import_module

import dask
import pytest
import shapely
from distributed import Client, LocalCluster

import geoquad
from geoquad.tiled import cluster
from geoquad.tiled.scratch import fingerprint
from tests.conftest import ROOT
from tests.tiled.conftest import assert_same_rows, scattered

TILED = ("overlaps", "in.parquet", "-o", "out/", "--tile-size", "40")


@pytest.fixture
def layer(tmp_path):
    layer = scattered(900)
    layer.to_parquet(tmp_path / "in.parquet", row_group_size=300)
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
    return list(folder.glob(".out*.tiles/run-*/overlaps-*"))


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
            assert not (tmp_path / "out").exists()
            assert run.wait(300) == 0, (tmp_path / "log.txt").read_text()
        assert len(client.nthreads()) == 1
        assert_same_rows(tmp_path / "out", geoquad.overlaps(layer))

        shutil.rmtree(tmp_path / "out")
        with started(tmp_path, "geoquad", *TILED, "--scheduler", client.scheduler.address) as run:
            wait_for(lambda: finished(tmp_path), run)
            scheduler.kill()
            assert run.wait(300) == 2
        assert "error: the scheduler was lost" in (tmp_path / "log.txt").read_text()
        assert finished(tmp_path) and not (tmp_path / "out").exists()


def test_a_killed_command_takes_up_its_finished_tasks(layer, tmp_path, command):
    with started(tmp_path, "geoquad", *TILED, "--workers", "1") as run:
        wait_for(lambda: len(finished(tmp_path)) >= 4, run)
    done = len(finished(tmp_path))
    assert not (tmp_path / "out").exists()
    again = command(*TILED, "--workers", "1", "-v", "--progress")
    assert again.returncode == 0, again.stderr
    assert re.search(rf"overlaps: \d+ tasks, {done} reused", again.stderr)
    assert re.search(r"overlaps: +\d+%", again.stderr)
    assert_same_rows(tmp_path / "out", geoquad.overlaps(layer))
    assert not list(tmp_path.glob(".*"))


@contextmanager
def full_disk(client):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "full")

    def swap(fsync):
        os.fsync = fsync

    real = os.fsync
    swap(full), client.run(swap, full)
    try:
        with pytest.raises(geoquad.WriteError, match=r"out.*No space left.*disk has room"):
            yield
    finally:
        swap(real), client.run(lambda: swap(import_module(os.name).fsync))


@pytest.mark.parametrize("change", ["file", "frame", "option", "nothing"])
def test_a_full_disk_is_told_and_only_current_tasks_are_reused(client, tmp_path, caplog, change):
    layer, path, options = scattered(60), tmp_path / "out.parquet", {}
    layer.to_parquet(file := tmp_path / "in.parquet", compression=None)
    source, then = file if change == "file" else layer, file.stat()
    with full_disk(client):
        geoquad.tiled.overlaps(source, output=path, client=client)
    assert finished(tmp_path) and not path.exists()
    if change == "option":
        options["min_area"] = 3
    elif change != "nothing":
        layer.loc[0, "geometry"] = shapely.box(0, 0, 20, 20)
        layer.to_parquet(file, compression=None)
        os.utime(file, ns=(then.st_atime_ns, then.st_mtime_ns))
    with caplog.at_level("DEBUG", "geoquad"):
        geoquad.tiled.overlaps(source, output=path, client=client, **options)
    assert ("1 reused" in caplog.text) == (change == "nothing")
    assert_same_rows(path, geoquad.overlaps(layer, **options))


def test_a_run_is_known_by_the_text_of_its_condition(layer, tmp_path):
    scans = [geoquad.scan(tmp_path / "in.parquet", where=f"number > {k}") for k in (4, 4, 5)]
    first, again, other = map(fingerprint, scans)
    assert first == again != other


def test_a_folder_is_replaced_whole_and_only_if_it_holds_just_parts(client, tmp_path):
    old, new, out = scattered(90), scattered(30, 1), tmp_path / "out"
    how = {"output": f"{out}/", "client": client, "tile_size": 40}
    geoquad.tiled.buffer(old, 1, **how)
    with pytest.raises(geoquad.WriteError, match="--overwrite"):
        geoquad.tiled.buffer(new, 1, **how)
    with pytest.raises(geoquad.WriteError, match="input"):
        geoquad.tiled.buffer(out, 1, overwrite=True, **how)
    with full_disk(client):
        geoquad.tiled.buffer(new, 1, overwrite=True, **how)
    assert len(geoquad.read(out)) == len(old)
    geoquad.tiled.buffer(new, 1, overwrite=True, **how)
    assert len(geoquad.read(out)) == len(new)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(geoquad.WriteError, match="no parts"):
        geoquad.tiled.buffer(new, 1, overwrite=True, **how)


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
    with pytest.raises(geoquad.OptionError, match="needs all its features at once"):
        geoquad.tiled.check(layer, **where)
    with pytest.raises(geoquad.OptionError, match="with weights cannot run on Dask"):
        geoquad.tiled.apportion(layer, layer, extensive="number", weights=layer, **where)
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


def test_the_command_checks_into_a_folder(layer, tmp_path, command, client):
    flags = "--no-gaps", "-o", "out/", "--scheduler", client.scheduler.address
    done = command("check", "in.parquet", *flags)
    assert done.returncode == 1, done.stderr
    assert_same_rows(tmp_path / "out", geoquad.check(layer, gaps=False))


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
