"""Whole processes that start with no compiled kernels."""

import compileall
import doctest
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import geoquad
from benchmarks.harness import Trial, Unavailable, in_turns, measure, ratio, table
from benchmarks.workloads import LAYERS

ROOT = Path(__file__).parents[1]
README = "-m geoquad overlaps data/countries.geojson data/lakes.shp --id name -o out.gpkg"
GEOPANDAS = """
import geopandas
left, right = map(geopandas.read_file, ["data/countries.geojson", "data/lakes.shp"])
shared = geopandas.overlay(left[["name", "geometry"]], right[["name", "geometry"]])
shared.assign(area=shared.to_crs(6933).area).to_file("out.gpkg")
"""
LARGE = f"""
import geopandas, geoquad, time
layers = [geopandas.read_parquet(f"{LAYERS}/fr_{{x}}.parquet") for x in ("communes", "cantons")]
for _ in range(2):
    start = time.perf_counter()
    geoquad.overlaps(*layers)
    print(time.perf_counter() - start)
"""


@contextmanager
def _new_machine() -> Iterator[str]:
    """A folder with the example data."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "data", Path(folder, "data"))
        yield folder


def _python(folder: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    settings = {"NUMBA_CACHE_DIR": folder, "PYTHONPATH": str(Path(geoquad.__file__).parents[1])}
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | settings,
        check=True,
        capture_output=True,
        text=True,
    )


def _readme(contender: str) -> None:
    with _new_machine() as folder:
        _python(folder, *(README.split() if contender == "geoquad" else ["-c", GEOPANDAS]))


def _recipes() -> dict[str, float]:
    """Each in a process of its own, after the lines that the page starts with."""
    text = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8").replace("```", "\n```")
    start, *recipes = map(doctest.DocTestParser().get_examples, re.split("(?m)^## ", text))
    compiling, times, earlier = 0, [], []
    for recipe in filter(None, recipes):
        # A recipe may go on from what an earlier one made.
        lines = [x.source for x in recipe if doctest.SKIP not in x.options and not x.exc_msg]
        for before in [], earlier:
            script = "".join([*(x.source for x in start), *before, *lines])
            with _new_machine() as folder:
                began = time.perf_counter()
                try:
                    compiling += "compiling" in _python(folder, "-c", script).stderr
                except subprocess.CalledProcessError:
                    if before:
                        raise
                    continue
            times.append(time.perf_counter() - began)
            break
        earlier = [*earlier, *lines]
    return {"recipes": len(times), "compiling": compiling, "median": sorted(times)[len(times) // 2]}


def _large() -> dict[str, float]:
    with _new_machine() as folder:
        first, second = map(float, _python(folder, "-c", LARGE).stdout.split())
    return {"first": first, "second": second}


def trial(job: str, contender: str) -> Trial:
    # As pip did for GeoPandas. An editable install may have no bytecode.
    compileall.compile_dir(Path(geoquad.__file__).parent, quiet=2)
    if job == "readme":
        return Trial(lambda: _readme(contender), lambda _: {})
    if job == "large" and not LAYERS.is_dir():
        raise Unavailable("no layers")
    return Trial(_recipes if job == "recipes" else _large, lambda answer: answer, runs=1)


def report() -> None:
    peer, ours = in_turns("startup", ("readme", "geopandas"), ("readme", "geoquad"))
    recipes, large = (measure("startup", job, "geoquad") for job in ("recipes", "large"))
    lines = {
        "the README's command": f"{ours}, {ratio(ours.seconds, peer.seconds)} GeoPandas's {peer}",
        "each recipe": recipes.problem
        or "{compiling} of {recipes} compile; the median takes {median:.2g} s".format(
            **recipes.answer
        ),
        "`overlaps` of the communes and cantons": large.problem
        or "{first:.3g} s, and then {second:.2g} s".format(**large.answer),
    }
    table("With no kernel compiled", ["job", "result"], lines.items())
