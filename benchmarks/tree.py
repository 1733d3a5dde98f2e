"""The quadtree alone: build and self-join, a frame of moving boxes, and single changes."""

from collections.abc import Callable
from itertools import cycle

import numpy as np
import shapely

import geoquad
from benchmarks import workloads
from benchmarks.harness import Trial, measure, ratio, table

Boxes = np.ndarray
ROUNDS = 10_000


def _strtree(boxes: Boxes) -> Callable[[], np.ndarray]:
    polygons = shapely.box(*boxes.T)  # not timed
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
    boxes = workloads.boxes(*(("uniform", 100_000) if job == "frame" else (job, 1_000_000)))
    moved = boxes + np.tile(np.random.default_rng(1).normal(0, 5, (len(boxes), 2)), 2)
    if contender in PEERS:
        run = PEERS[contender](moved if job == "frame" else boxes)
        return Trial(run, _pairs, PEERS[contender](boxes[:100]))
    tree, frames = geoquad.QuadTree(boxes[:100_000]), cycle([moved, boxes])

    def frame() -> np.ndarray:
        tree.move(np.arange(len(boxes)), next(frames))
        return tree.pairs()

    return Trial(
        frame if job == "frame" else lambda: geoquad.QuadTree(boxes).pairs(), _pairs, tree.pairs
    )


def _rounds(n: int) -> Trial:
    boxes = workloads.boxes("uniform", n)
    tree, new = geoquad.QuadTree(boxes), boxes[np.random.default_rng(1).integers(0, n, ROUNDS)] + 7

    def run() -> int:
        return sum(tree.insert(box)[0] in tree.query(box) for box in new)

    return Trial(run, lambda found: {"found": found}, lambda: tree.query(new[0]))


def report() -> None:
    rows = []
    for job in "uniform", "clustered", "mixed", "frame":
        reference = measure("tree", job, "STRtree")
        others = [
            measure("tree", job, name).checked(reference, 0) if wanted else None
            for name, wanted in (("geoindex-rs", True), ("fastquadtree", job == "frame"))
        ]
        ours = measure("tree", job, "geoquad").checked(reference, 0)
        cells = [
            "" if peer is None else peer.problem or f"{peer} ({ratio(peer.seconds, ours.seconds)})"
            for peer in (reference, *others)
        ]
        work = "`move` 100,000, then `pairs`" if job == "frame" else f"build and `pairs`, 1M {job}"
        rows.append([work, ours, *cells])
    table("The quadtree", ["work", "geoquad", *PEERS], rows)

    small, large = (measure("tree", str(n), "geoquad") for n in (10_000, 1_000_000))
    row = [small, large.checked(small, 0), ratio(large.seconds, small.seconds)]
    table("10,000 rounds of one `insert` and one `query`", ["in 10,000", "in 1M", "growth"], [row])
