"""Give each face that several polygons hold to one of them."""

import numpy as np

from geoquad._arrays import Geometries, Ints, Mask, concat_columns, firsts
from geoquad.engine.clean.pieces import Change, Edges, dissolve_pieces, longest
from geoquad.engine.faces.decompose import Faces, decompose
from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.overlay.area import classify_pairs
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair

NESTED_SHARE = 0.9  # of a feature; an enclave that is drawn a little over the border is one still


def shared_out(layers: LayerPair, pairs: Ints, rank: Ints, smallest_first: Ints | None) -> Change:
    """The lower `rank` wins.

    With `smallest_first`, that only settles ties of border, and a nested feature keeps its ground.
    """
    layer = layers.left
    if smallest_first is not None:
        cartesian, nested = CartesianFrame.of(layers), _nested(layer, pairs, smallest_first)

    def rebuild(faces: Faces, own: Ints) -> tuple[Ints, Geometries]:
        winner = _first_holders(faces, rank)
        if smallest_first is not None:
            smallest = _first_holders(faces, smallest_first)
            settled = (smallest >= 0) & nested[smallest]
            winner[settled] = smallest[settled]
            _by_border(faces, winner, settled, rank, cartesian)
        own, keep = np.sort(own), np.isin(winner, own)
        return own, dissolve_pieces(faces.polygons[keep], winner[keep], own)

    features, polygons = concat_columns(decompose(layer, pairs, layer.pool, rebuild))
    return Change(features, polygons, pairs.shape[1])


def _nested(layer: IndexedLayer, pairs: Ints, smallest_first: Ints) -> Mask:
    """Which features lie all but wholly in larger ones."""
    index = layer.edge_index
    inner, outer = np.where(smallest_first[pairs[0]] < smallest_first[pairs[1]], pairs, pairs[::-1])
    shared = layer.pool.rowwise(lambda i, j: classify_pairs(index, index, i, j).areas, inner, outer)
    return np.bincount(inner, shared, len(layer)) > NESTED_SHARE * index.areas


def _first_holders(faces: Faces, rank: Ints) -> Ints:
    """For each face, the holder with the lowest rank, or -1."""
    order = np.lexsort((rank[faces.feature], faces.face))
    best, holder = order[firsts(faces.face[order])], np.full(len(faces.polygons), -1)
    holder[faces.face[best]] = faces.feature[best]
    return holder


def _by_border(
    faces: Faces, winner: Ints, settled: Mask, rank: Ints, cartesian: CartesianFrame
) -> None:
    """Each other overlap goes to the holder that has most of its border, the shallowest first."""
    depth = np.bincount(faces.face, minlength=len(winner))
    edges = Edges.of(coordinates_of(faces.polygons))
    edge, face, across = edges.shared()
    inward = (depth[face] > np.maximum(depth[across], 1)) & ~settled[face]
    face, across, lengths = face[inward], across[inward], edges.lengths(edge[inward], cartesian)
    held = faces.face * len(rank) + faces.feature
    for level in np.unique(depth[face]):
        rows = np.flatnonzero((depth[face] == level) & (winner[across] >= 0))
        rows = rows[np.isin(face[rows] * len(rank) + winner[across[rows]], held)]
        decided, chosen = longest(face[rows], winner[across[rows]], lengths[rows], rank)
        winner[decided] = chosen
