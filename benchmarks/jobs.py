"""Ordinary jobs of every kind, each beside a recipe that uses every core, and as they grow."""

import math
import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet
import shapely

import geoquad
from benchmarks import recipes, scenes
from benchmarks.harness import Result, Trial, Unavailable, in_turns, measure, ratio, table
from benchmarks.scenes import SEED, Frame, cambridge, circles, grid, real, scatter, walks
from benchmarks.workloads import plots, us_points
from geoquad.cli import command

Inputs = Callable[[float], tuple[Any, ...]]  # from a scale, which is 1 in the contest
Contender = Callable[..., float]  # from the inputs, one figure
TENFOLD, FROM_A_TENTH = (1, 10), (0.1, 1)
_FOLDER = tempfile.TemporaryDirectory()


class Job(NamedTuple):
    inputs: Inputs
    geoquad: Contender  # also takes `threads`
    recipe: Contender
    pycanopy: Contender | None = None
    scales: tuple[float, float] = TENFOLD  # at which growth is measured
    tolerance: float = 1e-7


def _size(shapes: Any, dimension: int) -> float:
    measured = (shapely.get_num_coordinates, shapely.length, shapely.area)[dimension]
    return float(measured(shapes).sum())


def _overlaps(inputs: Inputs, dimension: int, **rest: Any) -> Job:
    def ours(a: Frame, b: Frame, threads: int | None) -> float:
        return _size(geoquad.overlaps(a, b, threads=threads).geometry.to_numpy(), dimension)

    return Job(inputs, ours, lambda a, b: _size(recipes.pieces(a, b), dimension), **rest)


def _near(inputs: Inputs, recipe: Contender, distance: float | None = None, **rest: Any) -> Job:
    def ours(a: Frame, b: Frame, threads: int | None) -> float:
        k = None if distance else 1
        found = geoquad.near(a, b, distance=distance, k=k, geometry=False, threads=threads)
        return float(found["distance"].sum())

    return Job(inputs, ours, recipe, **rest)


def _coverage(cover: Callable[[float], Frame], zones: Callable[[float], float]) -> Job:
    def ours(a: Frame, b: Frame, threads: int | None) -> float:
        return float(geoquad.coverage(a, b, threads=threads).covered_area.sum())

    return Job(lambda s: (grid(cover(s), zones(s)), cover(s)), ours, recipes.covered)


def _resolve(layer: Callable[[float], Frame]) -> Job:
    def ours(shapes: Frame, threads: int | None) -> float:
        return float(geoquad.resolve(shapes, threads=threads).area.sum())

    return Job(lambda s: (layer(s),), ours, recipes.resolved)


def _by_the_command(left: Path, right: Path, output: Path, threads: int | None) -> float:
    flags = ["--overwrite", "-q", *(["--threads", threads] if threads else [])]
    command([*map(str, ["overlaps", left, right, "-o", output, *flags])], standalone_mode=False)
    return float(pyarrow.parquet.read_metadata(output).num_rows)


def _plots(n: float) -> tuple[Frame, Frame]:
    return plots(round(n), SEED), plots(round(n), SEED + 1)


def _files(scale: float) -> tuple[Path, ...]:
    paths = tuple(Path(_FOLDER.name) / f"{name}.parquet" for name in ("a", "b", "out"))
    for stream in 0, 1:
        plots(round(300_000 * scale), SEED + stream).to_parquet(paths[stream])
    return paths


def _on_communes(make: Callable[[Frame, float], Frame]) -> Inputs:
    def inputs(scale: float) -> tuple[Frame, Frame]:
        communes = real("fr_communes", scale, 2154)
        return make(communes, scale), communes

    return inputs


def _crossing_lines(scale: float) -> tuple[Frame, ...]:
    town = cambridge("parcels_2014", scale)
    return tuple(walks(town, 20_000 * scale, 2, stream) for stream in (0, 1))


def _addresses(other: str) -> Inputs:
    def inputs(scale: float) -> tuple[Frame, Frame]:
        town = cambridge("parcels_2014", scale)
        points = shapely.points(scenes.places(town, 100_000 * scale))
        return scenes.frame(points, town.crs), cambridge(other, scale)

    return inputs


def _scattered(n: int, left_side: float, right_side: float) -> Inputs:
    return lambda s: (scatter(n * s, left_side * s**0.5), scatter(n * s, right_side * s**0.5, 1))


_points = partial(_overlaps, dimension=0, pycanopy=recipes.points_by_pycanopy)
_nearest = partial(_near, pycanopy=recipes.nearest_by_pycanopy)
# A real layer of a whole country cannot be made larger, so it grows from a tenth.
_national = partial(_overlaps, scales=FROM_A_TENTH)

JOBS: dict[str, Job] = {
    "polygons-polygons": _overlaps(lambda s: _plots(100_000 * s), 2),
    "communes-cantons": _national(lambda s: (real("fr_communes", s), real("fr_cantons", s)), 2),
    "grid-communes": _national(_on_communes(lambda under, s: grid(under, 90_000 * s)), 2),
    "web-mercator": _national(lambda s: (real("fr_cantons", s, 3857), real("fr_communes", s)), 2),
    "lines-communes": _national(_on_communes(lambda under, s: walks(under, 30_000 * s, 300)), 1),
    "streets-parcels": _overlaps(
        lambda s: (cambridge("streets", s), cambridge("parcels_2014", s)), 1
    ),
    "lines-lines": _overlaps(_crossing_lines, 0),
    "points-counties": _points(
        lambda s: (us_points(round(1_000_000 * s), SEED), real("us_counties_2016")),
        scales=(0.3, 3),
    ),
    "points-ranges": _points(
        lambda s: (us_points(round(200_000 * s), SEED), real("us_oak_ranges", crs=4269))
    ),
    "points-islands": _points(
        lambda s: (scatter(20_000 * s, 6000 * s**0.5), scenes.islands(40_000 * s))
    ),
    "north-south": _overlaps(lambda s: scenes.north_south(10_000 * s), 2),
    "local-world": _overlaps(
        lambda s: (plots(round(2000 * s), SEED).to_crs(3857), real("us_counties_2016")), 2
    ),
    "small": _overlaps(lambda s: _plots(100 * s), 2),
    "nearest-points": _nearest(
        _scattered(500_000, 1e5, 1e5), recipes.nearest_by_kdtree, scales=(0.4, 4)
    ),
    "nearest-town": _nearest(_scattered(20_000, 2e5, 2e4), recipes.nearest_by_kdtree),
    "nearest-globe": _near(
        lambda s: (scenes.globe(10_000 * s, 0), scenes.globe(10_000 * s, 1)),
        recipes.nearest_by_kdtree,
        tolerance=1e-4,
    ),
    "nearest-street": _near(_addresses("streets"), recipes.nearest_by_strtree),
    "nearest-parcel": _nearest(_addresses("parcels_2014"), recipes.nearest_by_strtree),
    "within-30-m": _near(
        lambda s: (cambridge("parcels_2014", s), cambridge("streets", s)),
        partial(recipes.within, distance=30),
        distance=30,
    ),
    "cover-catchments": _coverage(
        lambda s: circles(2000 * s, 20_000 * s**0.5, 800), lambda s: 900 * s
    ),
    "cover-pile": _coverage(lambda s: circles(200 * s, 1000, 1000), lambda s: 900),
    "resolve-plots": _resolve(lambda s: plots(round(20_000 * s), SEED)),
    "resolve-pile": _resolve(lambda s: circles(140 * s, 1000, 1000)),
    "file-to-file": Job(_files, _by_the_command, recipes.file_to_file, scales=(0.3, 3)),
}


def trial(job: str, contender: str) -> Trial:
    name, _, scale = job.partition("/")
    chosen = JOBS[name]
    run = {
        "geoquad": partial(chosen.geoquad, threads=None),
        "one thread": partial(chosen.geoquad, threads=1),
        "recipe": chosen.recipe,
        "pycanopy": chosen.pycanopy,
    }[contender]
    if run is None:
        raise Unavailable("-")
    work = partial(run, *chosen.inputs(float(scale or 1)))
    return Trial(work, lambda figure: {"figure": figure}, work, runs=3)


def _contest(name: str) -> dict[str, Result]:
    job = JOBS[name]
    names = ["recipe", "geoquad", "one thread", *(["pycanopy"] if job.pycanopy else [])]
    results = in_turns("jobs", *((name, contender) for contender in names))
    checked = (result.checked(results[0], job.tolerance) for result in results)
    return {"pycanopy": Result("-")} | dict(zip(names, checked, strict=True))


def report(names: Sequence[str] = ()) -> None:
    results = {name: _contest(name) for name in names or JOBS}
    rows = []
    gains: dict[str, list[float]] = {"geoquad": [], "one thread": []}
    for name, got in results.items():
        ours, recipe = got["geoquad"], got["recipe"]
        for contender, values in gains.items():
            values.append(recipe.seconds / got[contender].seconds)
        memory = f"{ours.gib:.2f} for {recipe.gib:.2f}"
        over = [ratio(values[-1], 1) for values in gains.values()]
        rows.append([name, recipe, got["pycanopy"], ours, *over, memory])
    for label, summary in ("geometric mean", statistics.geometric_mean), ("worst", min):
        known = ([x for x in values if not math.isnan(x)] for values in gains.values())
        rows.append([label, "", "", "", *(ratio(summary(x or [math.nan]), 1) for x in known), ""])
    header = ["job", "recipe", "PyCanopy", "geoquad", "over the recipe", "the same, `threads=1`"]
    table("Ordinary jobs", [*header, "peak GiB, for the recipe's"], rows)


def report_growth(names: Sequence[str] = ()) -> None:
    rows = []
    for name in names or JOBS:
        scales = JOBS[name].scales
        small, large = (measure("jobs", f"{name}/{scale}", "geoquad") for scale in scales)
        growth = ratio(large.seconds, small.seconds), ratio(large.gib, small.gib)
        rows.append([name, "{} to {}".format(*scales), small, large, *growth])
    table("Ten times the input", ["job", "scale", "from", "to", "time", "peak memory"], rows)
