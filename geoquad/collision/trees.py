"""Quadtrees that follow a world's bodies. Their ids are rows."""

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import kernel
from geoquad.collision.bodies import Bodies, motion_of
from geoquad.index.build import Nodes, build, fit
from geoquad.index.store import MOST_STRETCH, girth

STILL = -2  # as a frame, one in which no body moved


class FollowingTree:
    """The tree of some rows. Its nodes stretch as the bodies move, until packing anew pays."""

    def __init__(self, rows: Ints) -> None:
        self._rows, self._girth = rows, 0.0
        self._nodes: Nodes | None = None
        self._seen: tuple[int, int] | None = None

    def over(self, bodies: Bodies, moves: int, frame: int = STILL) -> Nodes:
        """After `moves` moves of its bodies. With a `frame`, each box holds that frame's way."""
        nodes = self._nodes
        if nodes is not None and self._seen != (moves, frame):
            _gather(bodies, nodes.ids, frame, nodes.boxes)
            fit(nodes.boxes, nodes.links, nodes.bounds)
            if girth(nodes.bounds, nodes.groups) > MOST_STRETCH * self._girth:
                nodes = None
        if nodes is None:
            boxes = np.empty((len(self._rows), 4))
            _gather(bodies, self._rows, frame, boxes)
            nodes = build(boxes)
            nodes = nodes._replace(ids=self._rows[nodes.ids])
            self._nodes, self._girth = nodes, girth(nodes.bounds, nodes.groups)
        self._seen = moves, frame
        return nodes


@kernel
def _gather(bodies: Bodies, rows: Ints, frame: int, boxes: Floats) -> None:
    for k in range(len(rows)):
        way = (0.0, 0.0) if frame == STILL else motion_of(bodies, rows[k], frame)
        for axis in range(2):
            low, high = bodies.boxes[rows[k], axis], bodies.boxes[rows[k], axis + 2]
            boxes[k, axis] = min(low, low - way[axis])
            boxes[k, axis + 2] = max(high, high - way[axis])
