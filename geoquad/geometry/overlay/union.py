"""The union of each group of features. Every union that reaches a result is made here.

    groups ─ piles ─ clusters ─┬─ a polygon with no neighbour is not touched
                               ├─ `cancelling`, where neighbours share borders
                               └─ `boolean`, two at a time, for the rest and for what fails

Both methods are checked by area. GEOS's own `union_all` is not used for polygons: where edges
nearly coincide it can lose a part, or fill a hole.
"""

from functools import partial

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Ints, Mask, firsts
from geoquad._threads import ONE_THREAD, Pool, grouped_spans, weighted_spans
from geoquad.geometry import parts
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import (
    concat_coordinates,
    coordinates_of,
    select,
    vertex_counts,
)
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.groups import components, grouped_tree, pairs_in_groups
from geoquad.geometry.ordinates import has_ordinates, with_ordinates
from geoquad.geometry.overlay.boolean import unite_in_tasks, valid_geometries
from geoquad.geometry.overlay.cancelling import united_by_cancelling
from geoquad.geometry.overlay.robust import attempt, has_area
from geoquad.geometry.tolerance import width_tolerance, with_margins
from geoquad.geometry.validity import is_valid
from geoquad.index.build import Nodes
from geoquad.index.search import in_piles

# A feature is in a pile if it has more neighbours than this, and they lie deeper than that on it.
PILE, DEPTH = 12, 3.0
TASK_VERTICES = 40_000


def union_by_group(
    geometries: Geometries,
    group: Ints,
    count: int,
    pool: Pool = ONE_THREAD,
    grid: float | None = None,
) -> Geometries:
    """The union of each of `count` groups of valid geometries, with Z and M; None for one of none.

    A `group` of -1 is left out. With a `grid`, the result is rounded to it.
    """
    singles, owner = parts.explode(geometries[group >= 0])
    owner, is_polygon = group[group >= 0][owner], shapely.get_dimensions(singles) == 2
    polygons, of_polygon = singles[is_polygon], owner[is_polygon]
    flat = np.where(has_ordinates(polygons), shapely.force_2d(polygons), polygons)
    index, shapes = index_edges(coordinates_of(flat)), GeometryColumn.from_shapely(flat)
    result = parts.collect(*unite(index, shapes, of_polygon, pool), count)
    if has_ordinates(polygons).any():
        result = with_ordinates(result, parts.bundled(polygons, of_polygon, count))
    if not is_polygon.all():
        rest = parts.bundled(singles[~is_polygon], owner[~is_polygon], count)
        some = shapely.is_geometry(rest)
        result[some] = pool.rowwise(_with_lines_and_points, result[some], rest[some])
    if grid:
        bundles, some = parts.bundled(singles, owner, count), shapely.is_geometry(result)
        result[some] = pool.rowwise(partial(_on_grid, grid=grid), result[some], bundles[some])
    return result


def union_of_parts(geometries: Geometries) -> Geometries:
    """The union of each geometry's own parts, which are valid; None if it has none."""
    return union_by_group(geometries, np.arange(len(geometries)), len(geometries))


def collected(singles: Geometries, group: Ints, count: int) -> Geometries:
    """`union_by_group`, faster for single geometries that are polygons and seldom meet."""
    order = np.argsort(group, kind="stable")
    singles, group = singles[order], group[order]
    again = np.bincount(group, shapely.get_dimensions(singles) < 2, count) > 0
    result = parts.collect(singles[~again[group]], group[~again[group]], count)
    several = np.bincount(group, minlength=count) > 1
    again[several] |= ~is_valid(result[several])
    if again.any():
        result[again] = union_by_group(singles, np.where(again[group], group, -1), count)[again]
    return result


def unite(
    index: EdgeIndex, shapes: GeometryColumn, group: Ints, pool: Pool, overlapping: bool = False
) -> tuple[Geometries, Ints]:
    """The single polygons of each group's union, in order of group; and their groups.

    `shapes` are the features of `index`. Those that are no polygons, or of group -1, are left out.
    If they are known to be `overlapping`, no time goes into a search for shared borders.
    """
    group = np.where(index.dimensions == 2, group, -1)
    tree = _tree(index, group)
    if len(pile := _piled(index, tree, group, pool)):  # its pairs and faces are too many to list
        united, whose = _two_at_a_time(index, pile, group[pile], pool)
        rest = np.setdiff1d(tree.ids, pile, assume_unique=True)
        both = concat_coordinates([select(index.coordinates, rest), coordinates_of(united)])
        index = index_edges(both)
        shapes = GeometryColumn.concat([shapes.take(rest), GeometryColumn.from_shapely(united)])
        group = np.concatenate([group[rest], whose])
        tree = _tree(index, group)

    links = np.concatenate([*pairs_in_groups(tree, group, pool)], axis=1)
    cluster = components(len(group), links[0], links[1])  # each is known by one of its features
    alone = np.bincount(cluster)[cluster[tree.ids]] == 1
    lone, linked = np.sort(tree.ids[alone]), tree.ids[~alone]
    polygons, features = shapes.shapely(lone), lone
    if len(linked):
        method = _two_at_a_time if overlapping else _clusters
        united, names = method(index, linked, cluster[linked], pool)
        polygons, features = np.concatenate([polygons, united]), np.concatenate([lone, names])
    order = np.argsort(group[features], kind="stable")
    singles, owner = parts.explode(polygons[order])
    return singles, group[features[order]][owner]


def piled(index: EdgeIndex, group: Ints, pool: Pool) -> Ints:
    """The polygons that lie in a pile of their own group."""
    return _piled(index, _tree(index, np.where(index.dimensions == 2, group, -1)), group, pool)


def _tree(index: EdgeIndex, group: Ints) -> Nodes:
    return grouped_tree(with_margins(index.boxes), group)


def _piled(index: EdgeIndex, tree: Nodes, group: Ints, pool: Pool) -> Ints:
    """In the order of the quadtree."""
    if len(tree.ids) <= PILE:
        return tree.ids[:0]
    with np.errstate(invalid="ignore", divide="ignore"):
        fills: Floats = index.areas / (index.boxes[:, 2:] - index.boxes[:, :2]).prod(axis=1)

    def work(rows: slice) -> Mask:
        return in_piles(tree, np.arange(rows.start, rows.stop), fills, group, PILE, DEPTH)

    return tree.ids[np.concatenate(pool.map(work, pool.shares(len(tree.ids), 4096), "indexing"))]


def _clusters(
    index: EdgeIndex, features: Ints, cluster: Ints, pool: Pool
) -> tuple[Geometries, Ints]:
    """The polygons of the union of each cluster of some features, and their clusters."""
    order = np.argsort(cluster, kind="stable")
    features, cluster = features[order], cluster[order]
    is_first = firsts(cluster)
    own = np.cumsum(is_first) - 1

    def work(rows: slice) -> Geometries:
        return united_by_cancelling(index, features[rows], own[rows] - own[rows.start])

    tasks = grouped_spans(cluster, vertex_counts(index.coordinates, features), TASK_VERTICES)
    united = np.concatenate(pool.map(work, tasks, "uniting"))
    names = cluster[is_first]
    if (rest := shapely.is_missing(united)[own]).any():
        more, whose = _two_at_a_time(index, features[rest], cluster[rest], pool)
        return np.concatenate([united, more]), np.concatenate([names, whose])
    return united, names


def _two_at_a_time(
    index: EdgeIndex, features: Ints, group: Ints, pool: Pool
) -> tuple[Geometries, Ints]:
    """The single polygons of each group's union, and their groups.

    Features that are near each other should be near in the list, as they are united first.
    """
    # One that has much of its group's vertices goes last, where it takes part in fewer rounds.
    sizes = vertex_counts(index.coordinates)[features]
    order = np.lexsort((sizes > np.bincount(group, sizes)[group] / 4, group))
    polygons, group = select(index.coordinates, features[order]), group[order]
    budget = TASK_VERTICES
    while not firsts(group).all():
        # Each task unites what it has of each group, and the next round joins the tasks' results.
        tasks = weighted_spans(vertex_counts(polygons), budget)
        polygons = unite_in_tasks(polygons, group, tasks, pool).coordinates
        keep = firsts(group)
        keep[[rows.start for rows in tasks]] = True
        group, budget = group[keep], 4 * budget
    singles, owner = parts.explode(valid_geometries(polygons))
    return singles, group[owner]


def _with_lines_and_points(polygons: Geometries, others: Geometries) -> Geometries:
    """Each united polygon, or None, with what lies outside it of a collection of the others."""
    result, mixed = parts.unite_parts(others), shapely.is_geometry(polygons)
    areas = polygons[mixed]
    outside = [shapely.difference(parts.of_dimension(result[mixed], k), areas) for k in (1, 0)]
    pieces = shapely.geometrycollections(np.stack([areas, *outside], axis=1))
    together = parts.bundled(*parts.explode(pieces), len(pieces))
    nothing_outside = shapely.get_num_geometries(together) == shapely.get_num_geometries(areas)
    result[mixed] = np.where(nothing_outside, areas, together)
    return result


def _on_grid(exact: Geometries, bundles: Geometries, grid: float) -> Geometries:
    """As GEOS unites each bundle on a grid; or where it errs, the `exact` union rounded."""
    result = attempt(lambda some: shapely.union_all(some[:, None], grid_size=grid, axis=1), bundles)
    errors = (grid + width_tolerance(shapely.bounds(exact))) * shapely.length(bundles)
    wrong = ~has_area(result, shapely.area(exact), errors)
    result[wrong] = shapely.set_precision(exact[wrong], grid)
    return result
