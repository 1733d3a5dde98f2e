"""The union of each group of features.

Borders between two polygons of a group cancel, so GEOS nodes only the outlines that are left, and
those one cluster of neighbours at a time. A polygon with no neighbour in its group is not touched.
"""

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints, firsts, offsets
from geoquad._threads import Pool, weighted_spans
from geoquad.engine.faces.unions import without_piles
from geoquad.geometry import parts
from geoquad.geometry.coordinates import select, vertex_counts
from geoquad.geometry.groups import components
from geoquad.geometry.overlay.outlines import outlines
from geoquad.geometry.overlay.points import locate_points
from geoquad.geometry.validity import is_valid
from geoquad.index.build import build
from geoquad.index.join import pair_batches
from geoquad.layer.prepare import Layer

TASK_VERTICES = 30_000


def united_by_geos(
    geometries: Geometries, group: Ints, count: int, pool: Pool, grid: float | None = None
) -> Geometries:
    """For features of any kind, heights and all. A `group` of -1 is left out."""
    rows = np.flatnonzero(group >= 0)
    rows = rows[np.argsort(group[rows], kind="stable")]
    bundles = np.full(count, shapely.GeometryCollection())
    if len(rows):
        shapely.geometrycollections(geometries[rows], indices=group[rows], out=bundles)

    def work(some: slice) -> Geometries:
        return shapely.union_all(bundles[some, None], grid_size=grid, axis=1)

    tasks = weighted_spans(shapely.get_num_coordinates(bundles), TASK_VERTICES)
    return np.concatenate(pool.map(work, tasks, "uniting"))


def united_polygons(layer: Layer, group: Ints) -> tuple[Geometries, Ints]:
    """The single polygons of each group's union, and their groups. One of -1 is left out."""
    layer, origin = without_piles(
        layer.only(np.flatnonzero((group >= 0) & (layer.dimensions == 2))), group
    )
    group, used = group[origin], np.flatnonzero(layer.dimensions == 2)
    links = [x[:, group[x[0]] == group[x[1]]] for x in pair_batches(layer.tree, None, layer.pool)]
    cluster = components(len(layer), *np.concatenate(links, axis=1))
    alone = np.bincount(cluster[used], minlength=len(layer))[cluster[used]] == 1
    lone, whose = parts.explode(layer.main_parts[used[alone]])
    rest = used[~alone][np.argsort(cluster[used[~alone]], kind="stable")]

    starts = np.append(np.flatnonzero(firsts(cluster[rest])), len(rest))
    weights = np.diff(offsets(vertex_counts(layer.edge_index.coordinates)[rest])[starts])
    tasks = [rest[starts[x.start] : starts[x.stop]] for x in weighted_spans(weights, TASK_VERTICES)]
    done = layer.pool.map(
        lambda x: _united_clusters(layer, x, cluster), tasks[: len(rest)], "uniting"
    )
    polygons, features = map(np.concatenate, zip((lone, used[alone][whose]), *done, strict=True))
    order = np.argsort(group[features], kind="stable")
    return polygons[order], group[features[order]]


def _united_clusters(layer: Layer, features: Ints, cluster: Ints) -> tuple[Geometries, Ints]:
    """Single polygons, each with a feature of its cluster. The features are in order of cluster."""
    first = firsts(cluster[features])
    own, names = np.cumsum(first) - 1, cluster[features[first]]
    lines = outlines(select(layer.edge_index.coordinates, features), own)
    crossing = ~shapely.is_simple(lines)
    lines[crossing] = parts.unite_parts(lines[crossing])
    faces, whose = shapely.get_parts(shapely.polygonize(lines[:, None], axis=1), return_index=True)

    # A face is covered all over or nowhere. A place in doubt is on a border that has cancelled, or
    # in a crack that only rounding made.
    tree = build(layer.edge_index.boxes[features])
    tree = tree._replace(ids=features[tree.ids])
    places = shapely.bounds(shapely.point_on_surface(faces))
    face, feature = np.concatenate(locate_points(places, layer.edge_index, tree)[:2], axis=1)
    covered = np.unique(face[cluster[feature] == names[whose[face]]])
    united = parts.collect(faces[covered], whose[covered], len(names))
    # Where features overlapped, or had cracks between them, covered faces lie side by side.
    several = np.flatnonzero(shapely.get_num_geometries(united) > 1)
    several = several[~is_valid(united[several])]
    merged = shapely.coverage_union_all(united[several, None], axis=1)
    wrong = ~is_valid(merged)
    merged[wrong] = parts.unite_parts(united[several[wrong]])
    united[several] = merged
    singles, owner = parts.explode(united)
    return singles, names[owner]
