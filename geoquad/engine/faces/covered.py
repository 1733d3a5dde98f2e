"""How much of each left feature the right polygons cover, with no ground counted twice."""

from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, firsts, owners
from geoquad.engine.faces.decompose import Faces, decompose, welded
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import OverlapOptions, OverlapRows, concat_rows
from geoquad.geometry import parts
from geoquad.geometry.groups import components
from geoquad.layer.prepare import Layers


class Covered(NamedTuple):
    """A row for each zone and class that meet, in that order."""

    zone: Ints
    kind: Ints
    size: Floats  # an area, or for a line a length


def covered(layers: Layers, kinds: Ints, found: OverlapRows | None = None) -> Covered:
    """`kinds` numbers the class of each right feature. `found` is `pieces(layers)`, if at hand."""
    found = pieces(layers) if found is None else found
    count = int(kinds.max(initial=0)) + 1
    keys = found.left * count + kinds[found.right]
    _, group, members = np.unique(keys, return_inverse=True, return_counts=True)
    areas = found.dimension == 2
    pairs = _tangled(layers, kinds, found.right[areas & (members[group] > 1)])
    if pairs.size:  # cover that overlaps itself gives way to its faces, which do not
        polygons, origin = _faces(layers, pairs)
        zones = layers.left.only(np.flatnonzero(layers.left.dimensions == 2))
        more = pieces(layers.between(zones, layers.right.derived(polygons)))
        rest = found.take(~(areas & np.isin(found.right, pairs)))
        found = concat_rows([rest, more._replace(right=origin[more.right])])
        keys = found.left * count + kinds[found.right]

    keys, group = np.unique(keys, return_inverse=True)
    sizes = np.bincount(group, found.size, len(keys)).astype(float)
    lines = np.flatnonzero((found.dimension == 1) & (np.bincount(group)[group] > 1))
    if len(lines):
        lines = lines[np.argsort(group[lines], kind="stable")]
        sizes[np.unique(group[lines])] = _united_lengths(
            layers, found.geometry[lines], group[lines]
        )
    return Covered(keys // count, keys % count, sizes)


def _united_lengths(layers: Layers, lines: Geometries, group: Ints) -> Floats:
    """The length of each ascending group of pieces of one line, with no stretch counted twice.

    Faces of the cover won't do for lines: their rounded corners take a border off a line that runs
    along it. And the pieces' own ends are rounded, so they coincide only once they are welded.
    """
    layer, pool = layers.left.derived(lines), layers.pool
    coordinates, _ = welded(layer, layer.dimensions == 1, pool)
    paths = shapely.linestrings(coordinates.xy, indices=owners(coordinates.paths))
    bundles = shapely.multilinestrings(
        paths, indices=(np.cumsum(firsts(group)) - 1)[owners(coordinates.features)]
    )
    united = layers.left.derived(pool.rowwise(parts.unite_parts, bundles))
    return layers.sizes(united, np.arange(len(united)))


def pieces(layers: Layers) -> OverlapRows:
    """The overlaps that take some of a left feature's area, or of a line's length."""
    lines = bool((layers.left.dimensions == 1).any())
    found, _ = exact_overlaps(layers, OverlapOptions(geometry=lines, touching=lines))
    return found.take(found.dimension == layers.left.dimensions[found.left])


def _tangled(layers: Layers, kinds: Ints, features: Ints) -> Ints:
    """The pairs among some right features that overlap and are of one class."""
    found, _ = exact_overlaps(
        layers.between(layers.right.only(features)), OverlapOptions(geometry=False)
    )
    return np.stack([found.left, found.right])[:, kinds[found.left] == kinds[found.right]]


def _faces(layers: Layers, pairs: Ints) -> tuple[Geometries, Ints]:
    """Faces that cover each group of linked features once, and a feature of that group for each."""
    group = components(len(layers.right), pairs[0].copy(), pairs[1].copy())

    def pick(faces: Faces) -> tuple[Geometries, Ints]:
        _, first = np.unique(faces.face * len(group) + group[faces.feature], return_index=True)
        first = first[faces.own[first]]
        return faces.polygons[faces.face[first]], faces.feature[first]

    polygons, origin = map(
        np.concatenate, zip(*decompose(layers.right, pairs, layers.pool, pick), strict=True)
    )
    return polygons, origin
