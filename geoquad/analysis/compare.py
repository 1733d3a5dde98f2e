"""What changed between two editions of a layer."""

from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Codes, Floats, Ints, Mask
from geoquad.analysis.overlaps import metrics
from geoquad.crs.identify import ground_unit
from geoquad.engine.overlaps import tolerant
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.line_links import linked_lines, stub_links, unchanged_lines
from geoquad.engine.overlaps.one_to_one import greedily
from geoquad.engine.overlaps.rows import (
    EQUAL,
    PARTIAL,
    OverlapOptions,
    OverlapRows,
    concat_rows,
    no_rows,
    overlap_rows,
)
from geoquad.engine.overlaps.widths import are_wide
from geoquad.engine.proximity.nearby import nearby
from geoquad.errors import warn
from geoquad.geometry.groups import components
from geoquad.geometry.overlay.robust import checked_overlay
from geoquad.geometry.tolerance import width_tolerance
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair, pair
from geoquad.options import Columns, Distance, Names, Question, Shared, flag, gather, length
from geoquad.results.result import categories
from geoquad.results.tables import pair_rows, shapes_of, with_unpaired
from geoquad.run.deliver import Answer, deliver

CURE = "To pair points, use near with k=1."
COMPARE = Question("compare", ("old", "new"), least_dimensions=(1, 1), whole_right=True, cure=CURE)
# The first four are 1 if a group has several new features, plus 2 if it has several old ones.
CHANGES = "reshaped", "split", "merged", "regrouped", "unchanged", "added", "removed"
REGROUPED, UNCHANGED, ADDED, REMOVED = range(3, 7)
ALIKE, MANY = 0.9, 100  # an IoU, and a count of features
DIGITS = 9  # of an IoU; copies of one feature differ in no more


def compare(
    old: Source,
    new: Source,
    *,
    tolerance: Distance = 0.1,
    id: Names = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
    """A row for each link between two editions of a layer, and for each feature that has none.

    Features that are unchanged are paired first, one to one. Among the rest, each overlap is a
    link, and linked features make a group.

    Parameters
    ----------
    old, new : GeoDataFrame, GeoSeries or path
        Polygons or lines. Only their shapes are compared.
    tolerance : float or str
        An overlap or a difference that is nowhere as wide as this doesn't count, and lines
        that run within it of each other overlap. In metres, or with a unit.
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding,
    arrow, output, overwrite
        As in `overlaps`.

    Returns
    -------
    GeoDataFrame
        `left_id` (old), `right_id` (new), `change`, `group`, `overlap_area`, `overlap_length` if
        there are lines, `iou`, the attributes, and the overlap or else the feature. `change` is
        "unchanged", "reshaped" (one to one), "split", "merged", "regrouped" (several to several),
        "added" or "removed".

    Examples
    --------
    >>> import geopandas, shapely
    >>> old = geopandas.GeoSeries(shapely.box([0, 20], 0, [10, 30], 10))
    >>> new = geopandas.GeoSeries(shapely.box([0, 4, 20], 0, [4, 10, 30.01], 10))
    >>> compare(old, new)[["left_id", "right_id", "change", "group"]]
       left_id  right_id     change  group
    0        0         0      split      0
    1        0         1      split      0
    2        1         2  unchanged      1
    """
    geometry, tolerance = flag("geometry", geometry), length("tolerance", tolerance)
    options = gather(COMPARE, shared, id=id, columns=columns, tolerance=tolerance)
    layers, tolerance = pair(open_layers([old, new], options), options), float(tolerance)
    kinds = [_polygons(_of_dimension(layers, 2), tolerance)]
    if has_lines := layers.has(0, 1) or layers.has(1, 1):
        kinds.append(_lines(_of_dimension(layers, 1), tolerance))
    blank = _blank_in_both(layers)
    kinds.append(_Links(blank, np.zeros(len(blank.left)), np.ones(len(blank.left), bool)))
    links = concat_rows([each.rows for each in kinds])
    iou = np.concatenate([each.iou for each in kinds])
    is_same = np.concatenate([each.is_same for each in kinds])

    i, j, link = with_unpaired(layers, links.left, links.right, every=True)
    group, change = _groups(layers, links, i, j)
    change[np.append(is_same, False)[link]] = UNCHANGED
    is_area = np.append(links.dimension == 2, False)[link]
    drifted = is_area & (change == REGROUPED) & (np.append(iou, 0)[link] > ALIKE)
    _warn_of_drift(layers, drifted, tolerance)
    _warn_of_shift(layers, i[change == REMOVED], j[change == ADDED], tolerance)
    sizes = np.append(links.size, 0.0)[link]
    added = {"change": categories(change, CHANGES), "group": group}
    added["overlap_area"] = np.where(is_area, sizes, 0.0)
    if has_lines:
        added["overlap_length"] = np.where(is_area, 0.0, sizes)
    added["iou"] = np.append(iou, np.nan)[link]
    shapes = shapes_of(layers, i, j, link, links.geometry) if geometry else None
    return deliver(pair_rows(layers, i, j, added, shapes, unpaired=True), layers, options)


class _Links(NamedTuple):
    rows: OverlapRows
    iou: Floats
    is_same: Mask  # the two are unchanged


def _of_dimension(layers: LayerPair, dimension: int) -> LayerPair:
    return layers.between(layers.left.of_dimension(dimension), layers.right.of_dimension(dimension))


def _polygons(layers: LayerPair, tolerance: float) -> _Links:
    found, _ = exact_overlaps(layers, OverlapOptions(perimeters=True))
    iou = metrics(layers, found).iou
    wide = _are_wide(layers, found, tolerance)

    rows = np.flatnonzero(wide)[_are_unchanged(layers, found.take(wide), tolerance)]
    order = np.argsort(-iou[rows].round(DIGITS), kind="stable")
    same = found.take(rows[greedily(found.left[rows], found.right[rows], order)])
    same = concat_rows([same, _same_slivers(layers, same, tolerance)])
    wide &= ~np.isin(found.left, same.left) & ~np.isin(found.right, same.right)
    links = concat_rows([same, found.take(wide)])
    iou = np.where(links.size > 0, metrics(layers, links).iou, 0)
    return _Links(links, iou, np.arange(len(iou)) < len(same.left))


def _lines(layers: LayerPair, tolerance: float) -> _Links:
    same = unchanged_lines(layers, tolerance)
    rests = (
        layer.only(np.setdiff1d(np.flatnonzero(layer.dimensions == 1), paired))
        for layer, paired in zip((layers.left, layers.right), same.pairs, strict=True)
    )
    found = tolerant.concat_side_by_side([same, linked_lines(layers.between(*rests), tolerance)])
    stubs = stub_links(layers, tolerance, found.pairs)
    found = tolerant.concat_side_by_side([found, stubs])
    is_same = np.arange(len(found.misfits)) < len(same.misfits)
    for lines, gaining in zip(found.pairs, stubs.pairs, strict=True):
        is_same &= ~np.isin(lines, gaining)
    links = tolerant.as_overlaps(layers, found, geometry=True)
    return _Links(links, metrics(layers, links, found).iou, is_same)


def _warn_of_shift(layers: LayerPair, removed: Ints, added: Ints, tolerance: float) -> None:
    """Networks that lie further apart than the tolerance have next to nothing in common."""
    for layer, rows in (layers.right, added), (layers.left, removed):
        count = np.count_nonzero(layer.dimensions[rows] == 1)
        if count <= max(np.count_nonzero(layer.dimensions == 1) / 2, MANY):
            return
    warn(
        f"{layers.left.source.name}: {count:,} lines are removed, and most of the new ones are "
        f"added. If they are the same but lie over {tolerance:g} apart, raise --tolerance "
        "(tolerance= in Python)."
    )


def _warn_of_drift(layers: LayerPair, drifted: Mask, tolerance: float) -> None:
    """Editions that were rounded or surveyed differently link every neighbour to every other."""
    if (count := int(drifted.sum())) > max(len(layers.left) / 2, MANY):
        warn(
            f"{layers.left.source.name}: {count:,} features are regrouped though each is much the "
            f"same, so most borders have moved by over {tolerance:g}. If that is only rounding, "
            "raise --tolerance (tolerance= in Python)."
        )


def _are_wide(layers: LayerPair, found: OverlapRows, tolerance: float) -> Mask:
    wide = 2 * found.size >= tolerance * found.perimeter
    unsure = ~wide & (found.size > np.pi * tolerance**2 / 4)
    wide[unsure] = are_wide(layers, found.geometry.shapely(unsure), tolerance)
    return wide


def _same_slivers(layers: LayerPair, paired: OverlapRows, tolerance: float) -> OverlapRows:
    """Features too thin to overlap widely are unchanged if no vertex has moved by the tolerance."""
    sides = []
    for layer, taken in (layers.left, paired.left), (layers.right, paired.right):
        rows = np.setdiff1d(np.flatnonzero(layer.dimensions == 2), taken)
        thin = layers.sizes(layer, rows) < 2 * tolerance * layers.perimeters(layer, rows)
        sides.append(layer.only(rows[thin]))
    if not all((side.dimensions == 2).any() for side in sides):
        return no_rows()
    i, j, *_ = nearby(layers.between(*sides), tolerance, None, lines=False)[0]
    shapes = layers.left.main_parts.shapely(i), layers.right.main_parts.shapely(j)
    moved = shapely.hausdorff_distance(*shapes) * ground_unit(layers.crs)
    close = (moved < tolerance) & (sides[1].dimensions[j] == 2)
    i, j, moved = i[close], j[close], moved[close]
    keep = greedily(i, j, np.argsort(moved, kind="stable"))
    i, j = i[keep], j[keep]
    found, _ = exact_overlaps(layers, OverlapOptions(), [np.stack([i, j])])
    apart = ~np.isin(i, found.left)
    rest = overlap_rows(
        i[apart], j[apart], PARTIAL, 2, 0.0, geometry=sides[0].main_parts.take(i[apart])
    )
    return concat_rows([found, rest])


def _are_unchanged(layers: LayerPair, found: OverlapRows, tolerance: float) -> Mask:
    """Whether what only one of each pair covers is nowhere wide."""
    sides = (layers.left, found.left), (layers.right, found.right)
    rests: list[Floats] = [layers.sizes(layer, rows) - found.size for layer, rows in sides]
    unchanged = (found.relation == EQUAL) | (np.maximum(*rests) < np.pi * tolerance**2 / 4)
    # An area that is nowhere wide lies within the tolerance of its own border.
    rows = np.flatnonzero(~unchanged)
    borders = sum(layers.perimeters(layer, own[rows]) for layer, own in sides)
    rows = rows[np.maximum(*rests)[rows] < tolerance * borders]
    for (layer, own), (other, theirs) in sides, sides[::-1]:
        shapes, index = layer.main_parts.shapely(own[rows]), layer.edge_index
        areas = index.areas[own[rows]] - shapely.area(found.geometry.shapely(rows))
        errors = 4 * width_tolerance(index.boxes[own[rows]]) * index.lengths[own[rows]]
        outside, right = checked_overlay(
            shapely.difference,
            shapes,
            other.main_parts.shapely(theirs[rows]),
            areas,
            errors + 1e-9 * index.areas[own[rows]],
        )
        rows = rows[right & ~are_wide(layers, outside, tolerance)]
    unchanged[rows] = True
    return unchanged


def _blank_in_both(layers: LayerPair) -> OverlapRows:
    """Features with no area are unchanged if both editions have one of the same name."""
    sides = []
    for layer in layers.left, layers.right:
        rows = np.flatnonzero(layer.dimensions < 0)
        side = pd.DataFrame(
            {"name": np.asarray(layer.source.ids(rows).as_pandas, object), "row": rows}
        )
        sides.append(side.assign(turn=side.groupby("name", dropna=False, sort=False).cumcount()))
    both = sides[0].merge(sides[1], on=["name", "turn"])
    return overlap_rows(both.row_x.to_numpy(np.int64), both.row_y.to_numpy(np.int64), EQUAL, 2, 0.0)


def _groups(layers: LayerPair, links: OverlapRows, i: Ints, j: Ints) -> tuple[Ints, Codes]:
    """Each row's group, numbered as they come, and the change that its size makes it."""
    olds, count = len(layers.left), len(layers.left) + len(layers.right)
    linked = components(count, links.left, olds + links.right)
    own = linked[np.where(i >= 0, i, olds + j)]
    old, new = (np.bincount(x, minlength=count)[own] for x in (linked[:olds], linked[olds:]))
    change = np.select([i < 0, j < 0], [ADDED, REMOVED], (new > 1) + 2 * (old > 1))
    return pd.factorize(own)[0], change.astype(np.int8)
