"""Give each face that several polygons hold to one of them."""

import numpy as np

from geoquad._arrays import Geometries, Ints, firsts
from geoquad.engine.clean.pieces import Change, Edges, longest, united
from geoquad.engine.faces.decompose import Faces, decompose
from geoquad.geometry.coordinates import coordinates_of
from geoquad.layer.prepare import Layer
from geoquad.layer.space import Space


def shared_out(layer: Layer, pairs: Ints, rank: Ints, space: Space | None) -> Change:
    """The lower `rank` wins. With a `space` to measure in, that only settles ties of border."""

    def rebuild(faces: Faces, own: Ints) -> tuple[Ints, Geometries]:
        order = np.lexsort((rank[faces.feature], faces.face))
        best, winner = order[firsts(faces.face[order])], np.full(len(faces.polygons), -1)
        winner[faces.face[best]] = faces.feature[best]
        if space is not None:
            _by_border(faces, winner, rank, space)
        own, kept = np.sort(own), np.isin(winner, own)
        return own, united(faces.polygons[kept], winner[kept], own)

    features, polygons = map(
        np.concatenate, zip(*decompose(layer, pairs, layer.pool, rebuild), strict=True)
    )
    return Change(features, polygons, pairs.shape[1])


def _by_border(faces: Faces, winner: Ints, rank: Ints, space: Space) -> None:
    """Each overlap goes to the holder that has most of its border, the shallowest first."""
    depth = np.bincount(faces.face, minlength=len(winner))
    edges = Edges.of(coordinates_of(faces.polygons))
    edge, face, across = edges.shared()
    inward = depth[face] > np.maximum(depth[across], 1)
    face, across, lengths = face[inward], across[inward], edges.lengths(edge[inward], space)
    held = faces.face * len(rank) + faces.feature
    for level in np.unique(depth[face]):
        rows = np.flatnonzero((depth[face] == level) & (winner[across] >= 0))
        rows = rows[np.isin(face[rows] * len(rank) + winner[across[rows]], held)]
        settled, chosen = longest(face[rows], winner[across[rows]], lengths[rows], rank)
        winner[settled] = chosen
