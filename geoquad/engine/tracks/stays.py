"""From paths and zones to the stretches in which a path stays in a zone."""

import numpy as np

from geoquad._arrays import Ints, concat_columns
from geoquad._threads import ONE_THREAD, spans
from geoquad.engine.tracks.paths import Paths, Stretches
from geoquad.geometry.coordinates import of_paths
from geoquad.geometry.edge_index import index_edges
from geoquad.geometry.overlay.lines import trace
from geoquad.geometry.overlay.substrings import SHARE, VERTEX, merge_substrings
from geoquad.geometry.tolerance import with_margins
from geoquad.index.build import build
from geoquad.index.join import pair_batches
from geoquad.layer.pairing import LayerPair

TASK_EDGES = 50_000

Stays = tuple[Ints, Stretches]  # each one's zone, and its stretch


def find_stays(layers: LayerPair, paths: Paths) -> Stays:
    """In order of zone, then along the paths."""
    zones, lone = layers.right, ~paths.onward & ~np.roll(paths.onward & ~paths.torn, 1)
    edges, tree = np.flatnonzero((paths.onward & ~paths.torn) | lone), zones.tree

    def follow(task: slice) -> Stays:
        some, found = edges[task], []
        xy = paths.xy[np.stack([some, some + paths.onward[some]], axis=1).ravel()]
        each = np.arange(len(some) + 1)
        moves = index_edges(of_paths(xy, 2 * each, each, 1))
        boxes = zones.projected(with_margins(moves.boxes))
        for move, zone in pair_batches(build(boxes), tree, ONE_THREAD, most=1):
            which, ends = merge_substrings(trace(moves, zones.edge_index, move, zone).substrings)
            shares = ends[:, :, VERTEX] % 2 + ends[:, :, SHARE]  # a move's second vertex is odd
            edge = some[move[which]]
            found.append((zone[which], Stretches(edge, shares[:, 0], edge, shares[:, 1])))
        return _joined(paths, found)

    tasks = spans(len(edges), TASK_EDGES)
    return _joined(paths, layers.pool.map(follow, tasks, "following tracks"))


def _joined(paths: Paths, several: list[Stays]) -> Stays:
    """With each that runs to an edge's end joined to the one that starts the next edge."""
    zone = np.concatenate([zone for zone, _ in several])
    columns = concat_columns(each for _, each in several)
    order = np.argsort(zone * len(paths.xy) + columns[0], kind="stable")
    zone, (first, enters, last, leaves) = zone[order], (column[order] for column in columns)
    following = last + paths.onward[last]
    following += paths.torn[following]
    goes_on = (following[:-1] == first[1:]) & (leaves[:-1] == 1) & (enters[1:] == 0)
    breaks = ~goes_on | (np.diff(zone) != 0)
    begins, ends = np.r_[True, breaks][: len(zone)], np.r_[breaks, True][: len(zone)]
    return zone[begins], Stretches(first[begins], enters[begins], last[ends], leaves[ends])
