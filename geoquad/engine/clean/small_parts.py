"""Give small detached parts to the neighbour that has most of their border."""

import numpy as np

from geoquad._arrays import Ints, firsts
from geoquad.engine.clean.pieces import Change, Edges, dissolve_pieces, longest
from geoquad.geometry.coordinates import exploded, geometries_of, select
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair


def eliminate_small_parts(
    layers: LayerPair, layer: IndexedLayer, edges: Edges, min_area: float, rank: Ints
) -> tuple[Change, int]:
    """The change, and how many such parts stay. A feature's largest part is never one."""
    singles, owner = exploded(layer.coordinates)
    areas = layers.ruler.areas(singles, np.arange(len(owner)))
    order, small = np.lexsort((-areas, owner)), areas < min_area
    small[order[firsts(owner[order])]] = False

    edges = Edges(singles, edges.first, edges.is_outer)
    edge, part, across = edges.shared()
    rows = small[part] & ~small[across]  # one among other small parts waits until they have joined
    lengths = edges.lengths(edge[rows], CartesianFrame.of(layers))
    eliminated, hosts = longest(part[rows], owner[across[rows]], lengths, rank)
    features = np.union1d(owner[eliminated], hosts)
    some = np.flatnonzero(np.isin(owner, features))
    owner[eliminated] = hosts
    polygons = dissolve_pieces(geometries_of(select(singles, some)), owner[some], features)
    return Change(features, polygons, len(eliminated)), int(small.sum()) - len(eliminated)
