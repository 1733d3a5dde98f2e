import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from geoquad._jit import always_compile

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Else a test's place in the run would decide how kernels run. `test_kernels` compares both ways.
always_compile()

# A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED = Path(os.environ.get("GEOQUAD_TEST_DATA", ROOT.parent / "shared")).resolve()


def pytest_collection_modifyitems(items):
    """Whatever starts a process or a cluster is slow."""
    for item in items:
        if {"command", "client"} & set(item.fixturenames) or item.nodeid.startswith(
            "geoquad/tiled"
        ):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared():
    """The folder of real layers and other projects' suites."""
    if not (SHARED / "layers").is_dir():
        reason = "needs the outside test data; set GEOQUAD_TEST_DATA to its folder"
        if os.environ.get("GEOQUAD_REQUIRE_TEST_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED


@pytest.fixture(scope="session")
def real_layer(shared):
    import geopandas

    return lambda name: geopandas.read_parquet(shared / "layers" / f"{name}.parquet")


@pytest.fixture(scope="session")
def denver(shared):
    """Census blocks, and the precincts of 2016 in the same CRS."""
    import geopandas

    names = "DenverCo_blocks.zip", "DenverCo_precincts2016_orig.zip"
    blocks, precincts = (geopandas.read_file(shared / "suites" / "maup" / name) for name in names)
    return blocks, precincts.to_crs(blocks.crs)


@pytest.fixture
def command(tmp_path):
    """Run `geoquad ARGUMENTS...` in `tmp_path`, as a process."""

    def run(*arguments, **settings):
        settings.setdefault("encoding", "utf-8")
        settings.setdefault("env", {**os.environ, "PYTHONPATH": str(ROOT)})
        line = [sys.executable, "-m", "geoquad", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, timeout=600, **settings)

    return run
