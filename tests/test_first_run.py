"""What is compiled when, and the cache of compiled kernels."""

import doctest
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from geoquad._jit.interpreter import GaveUp, interpret
from tests.conftest import ROOT

MODULE = """
import numpy as np
from geoquad._jit import kernel
from borrowed import step

@kernel
def add_up(values, rounds):
    for _ in range(rounds):
        for i in range(len(values)):
            values[i] = step(values[i])
    return values[0]
"""
HELPER = "from geoquad._jit import helper\nBY = {}\n@helper\ndef step(x):\n    return x + BY\n"
LARGE_JOB = "add_up(np.zeros(10**6), 2)"


@pytest.fixture
def run(tmp_path):
    """Print something in a new process, with a cache that was empty when the test began."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (tmp_path / "own.py").write_text(MODULE)
    (tmp_path / "borrowed.py").write_text(HELPER.format(1))
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "PYTHONPATH": str(ROOT),
    }

    def run(printed, before="pass"):
        script = f"import sys; from own import *; {before}; print({printed})"
        line = [sys.executable, "-B", "-c", script]
        done = subprocess.run(line, env=environment, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr.count("compiling")

    return run


def test_a_call_that_is_given_up_has_written_nothing():
    def count(values):
        for _ in range(1000):
            for i in range(len(values)):
                values[i] += 1

    values = np.zeros(3, np.int64)
    with pytest.raises(GaveUp):
        interpret(count, (values,), lambda: False)
    assert not values.any()
    interpret(count, (values,), lambda: True)
    assert values.tolist() == [1000] * 3


def test_what_another_thread_writes_meanwhile_is_kept():
    def write(values, meanwhile):
        values[0] = 1.0
        meanwhile()

    shared = np.zeros(2)
    interpret(write, (shared, lambda: shared.put(1, 2.0)), lambda: True)
    assert shared.tolist() == [1, 2]


@pytest.mark.slow
def test_the_readmes_command_does_not_even_import_numba(run, tmp_path):
    arguments = ["overlaps", "data/countries.geojson", "data/lakes.shp", "-o", "a.gpkg"]
    # However busy the machine is.
    job = "from geoquad._jit import dispatch; dispatch.LOAD_SECONDS = 9"
    job += f"; from geoquad.cli import command; command({arguments}, standalone_mode=False)"
    assert run("'numba' in sys.modules", job) == ("False", 0)
    assert (tmp_path / "a.gpkg").exists()


@pytest.mark.slow
def test_the_recipes_compile_nothing(run, tmp_path):
    text = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
    (tmp_path / "recipes.txt").write_text(text.replace("```", "\n```"), encoding="utf-8")
    # However busy the machine is; the benchmark runs them by the clock.
    job = "import doctest; from geoquad._jit import compiler; compiler.OVERHEAD = 400"
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    tried = f"doctest.testfile('recipes.txt', False, optionflags={flags}, encoding='utf-8')"
    assert run(f"{tried}.failed", job) == ("0", 0)


@pytest.mark.slow
def test_long_work_on_small_arrays_is_handed_to_compiled_code_and_counts_once(run):
    assert run("add_up(np.zeros(100), 10**7)") == ("10000000.0", 1)
    assert run("add_up(np.zeros(100), 10**7)") == ("10000000.0", 0)


@pytest.mark.slow
def test_a_kernel_that_earlier_runs_spent_long_in_is_compiled(run, tmp_path):
    many_calls = "[add_up(np.zeros(3), 1) for _ in range(70)][-1]"
    assert run(many_calls, "add_up.compiled.note_spent(60)") == ("1.0", 0)
    assert run(many_calls) == ("1.0", 1)


@pytest.mark.slow
def test_a_change_in_another_file_is_noticed(run, tmp_path):
    assert run(LARGE_JOB) == ("2.0", 1)
    (tmp_path / "borrowed.py").write_text(HELPER.format(5))
    assert run(LARGE_JOB) == ("10.0", 1)


@pytest.mark.slow
def test_a_damaged_cache_is_made_again(run, tmp_path):
    def flipped(content):
        return content[:-300] + bytes(byte ^ 1 for byte in content[-300:-200]) + content[-200:]

    assert run(LARGE_JOB) == ("2.0", 1)
    for pattern, damage in ("*.nbi", lambda _: b""), ("*.nbc", flipped):
        [file] = (tmp_path / "cache").rglob(pattern)
        file.write_bytes(damage(file.read_bytes()))
        assert run(LARGE_JOB) == ("2.0", 1)
    assert run(LARGE_JOB) == ("2.0", 0)


@pytest.mark.slow
def test_a_cache_that_is_read_only_serves_with_what_it_has(run, tmp_path):
    # Permissions would not stop root. This is how Numba finds out whether it may write.
    read_only = "import tempfile; tempfile.TemporaryFile = lambda dir: open(dir, 'w')"
    assert run(LARGE_JOB, read_only) == ("2.0", 1)
    assert not list(tmp_path.rglob("*.nbc"))
    assert run(LARGE_JOB) == ("2.0", 1)
    os.utime(tmp_path / "own.py", (1e9, 1e9))
    assert run(LARGE_JOB, read_only) == ("2.0", 0)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_stops_no_job(run):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(LARGE_JOB, full) == ("2.0", 1)
    assert run(LARGE_JOB) == ("2.0", 1)
