"""The quadtree alone: build and self-join, a frame of moving boxes, and single changes."""

from collections.abc import Callable, Iterable

import numpy as np
import shapely

import geoquad
from benchmarks import workloads
from benchmarks.harness import Trial, measure, ratio, table

Boxes = np.ndarray
ROUNDS, FRAMES = 10_000, 20


def _strtree(boxes: Boxes) -> Callable[[], np.ndarray]:
    polygons = shapely.box(*boxes.T)
    return lambda: shapely.STRtree(polygons).query(polygons)


def _geoindex(boxes: Boxes) -> Callable[[], np.ndarray]:
    from geoindex_rs import rtree

    def run() -> np.ndarray:
        builder = rtree.RTreeBuilder(len(boxes), coord_type="float64")
        builder.add(boxes)
        tree = builder.finish()
        joined = rtree.tree_join(tree, tree)
        return np.stack([np.asarray(joined["left"]), np.asarray(joined["right"])])

    return run


def _fastquadtree(boxes: Boxes) -> Callable[[], np.ndarray]:
    from fastquadtree import RectQuadTree

    def run() -> np.ndarray:
        world = (*(boxes[:, :2].min(axis=0) - 1), *(boxes[:, 2:].max(axis=0) + 1))
        tree = RectQuadTree(world, capacity=16, dtype="f64")
        tree.insert_many_np(boxes)
        found = [tree.query_np(tuple(box))[0] for box in boxes.tolist()]
        return np.stack(
            [np.repeat(np.arange(len(boxes)), list(map(len, found))), np.concatenate(found)]
        )

    return run


PEERS = {"STRtree": _strtree, "geoindex-rs": _geoindex, "fastquadtree": _fastquadtree}


def _pairs(found: np.ndarray) -> dict[str, float]:
    i, j = found[:, found[0] < found[1]].astype(np.int64)
    return {"pairs": len(i), "digest": int((i ^ j).sum())}


def trial(job: str, contender: str) -> Trial:
    if job.isdigit():
        return _rounds(int(job))
    if job == "frame":
        return _frames(contender)
    boxes = workloads.boxes(job, 1_000_000)
    make = PEERS.get(contender, lambda some: lambda: geoquad.QuadTree(some).pairs())
    return Trial(make(boxes), _pairs, make(boxes[:100]))


def _frames(contender: str) -> Trial:
    """FRAMES frames of steady drift. `STRtree` is given its polygons, made beforehand."""
    boxes = workloads.boxes("uniform", 100_000)
    speed = np.tile(np.random.default_rng(1).normal(0, 5, (len(boxes), 2)), 2)
    frames, ids = [boxes + speed * (k + 1) for k in range(FRAMES)], np.arange(len(boxes))
    ready = [_strtree(frame) for frame in frames] if contender == "STRtree" else []
    tree = geoquad.QuadTree(boxes)

    def step(k: int) -> np.ndarray:
        if contender != "geoquad":
            return ready[k]() if ready else PEERS[contender](frames[k])()
        tree.move(ids, frames[k])
        return tree.pairs()

    return Trial(
        lambda: [step(k) for k in range(FRAMES)],
        lambda found: _pairs(np.hstack(found)),
        lambda: step(0),
    )


def _rounds(n: int) -> Trial:
    boxes = workloads.boxes("uniform", n)
    tree, new = geoquad.QuadTree(boxes), boxes[np.random.default_rng(1).integers(0, n, ROUNDS)] + 7

    def run() -> int:
        return sum(tree.insert(box)[0] in tree.query(box) for box in new)

    return Trial(run, lambda found: {"found": found}, lambda: tree.query(new[0]))


def report() -> None:
    def row(job: str, peers: Iterable[str]) -> list[object]:
        results = [measure("tree", job, name) for name in peers]
        ours = measure("tree", job, "geoquad").checked(results[0], 0)
        results = [result.checked(results[0], 0) for result in results]
        return [ours, *(r.problem or f"{r} ({ratio(r.seconds, ours.seconds)})" for r in results)]

    static = "STRtree", "geoindex-rs"
    rows = [[kind, *row(kind, static)] for kind in ("uniform", "clustered", "mixed")]
    table("Build and `pairs`, 1M boxes", ["boxes", "geoquad", *static], rows)
    title = f"{FRAMES} frames of 100,000 boxes: `move` all, then `pairs`"
    table(title, ["geoquad", *PEERS], [row("frame", PEERS)])

    small, large = (measure("tree", str(n), "geoquad") for n in (10_000, 1_000_000))
    row = [small, large.checked(small, 0), ratio(large.seconds, small.seconds)]
    table("10,000 rounds of one `insert` and one `query`", ["in 10,000", "in 1M", "growth"], [row])
