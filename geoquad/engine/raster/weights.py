"""Share left features among right ones by the cells of a raster."""

from dataclasses import replace
from functools import partial

import numpy as np

from geoquad._arrays import Floats, Ints, Mask, ranges
from geoquad.engine.faces.covered import covered
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import OverlapOptions, OverlapRows
from geoquad.engine.overlaps.weighted import ROUNDING, Weighted
from geoquad.engine.raster.cover import Cover, over_cells
from geoquad.errors import OptionError
from geoquad.geometry.column import GeometryColumn
from geoquad.io.raster.file import Raster
from geoquad.layer.pairing import LayerPair


def weighted_by_cells(
    layers: LayerPair, raster: Raster, band: str | None, met: OverlapRows
) -> Weighted:
    """As `weighted` would for the cells as polygons. With no `band`, a cell counts by its area."""
    sources, count = layers.left, len(layers.left)
    found, _ = exact_overlaps(layers, OverlapOptions())
    found = found.take(found.dimension == 2)
    inside, once = np.zeros(count), covered(layers, np.zeros(len(layers.right), np.int64), met)
    inside[once.zone] = once.size
    whole = layers.sizes(sources, np.arange(count))
    is_inside = inside >= whole * (1 - ROUNDING)
    overlap = np.bincount(met.left, met.size, count) > inside + ROUNDING * whole

    # Each source is followed by its pieces, so that they meet in one pass over the raster.
    source = np.r_[np.arange(count), found.left]
    order = np.argsort(source, kind="stable")
    shapes = GeometryColumn.concat([sources.main_parts, found.geometry]).take(order)
    named = replace(sources.derived(shapes), source=sources.source.take(source[order]))
    zones = layers.between(named, layers.right)
    work = partial(_weigh, band, source[order], order < count)
    weight, excess = np.zeros((2, len(order)))
    for zone, own, extra in over_cells(zones, raster, work, source[order])[0]:
        weight[order[zone]] += own
        excess[order[zone]] += extra

    # In another CRS a source's border and its pieces' differ by a hair, which is no loss.
    totals, weight = weight[:count], weight[count:]
    totals = np.where(is_inside, np.bincount(found.left, weight, count), totals)
    some = (weight > 0) & (totals[found.left] > 0)
    origin, weight = found.left[some], weight[some]
    twice = overlap & (excess[:count] > ROUNDING * totals)
    return Weighted(origin, found.right[some], weight, weight / totals[origin], totals, twice)


def _weigh(
    band: str | None, source: Ints, is_source: Mask, cover: Cover
) -> tuple[Ints, Floats, Floats]:
    """Zones, the weight in each, and by how much a source's pieces would exceed its own.

    Each source's runs are cut wherever one of them starts or ends. Along such a span, the source
    and each of its pieces cover one share of every cell.
    """
    zone, row, column, length = cover.runs.places.astype(np.int64).T
    amounts = _amounts(cover, band)
    start = source[zone] * amounts.size + row * amounts.shape[1] + column
    cuts, places = np.unique(np.r_[start, start + length], return_inverse=True)
    first, last = places.reshape(2, -1)
    run, span = np.repeat(np.arange(len(zone)), last - first), ranges(first, last - first)
    zone, share = zone[run], cover.runs.shares[run]

    own = np.bincount(span, share * is_source[zone], len(cuts))[span]
    shared = np.bincount(span, share * ~is_source[zone], len(cuts))[span]
    mass = _sums(amounts, cuts[span] % amounts.size, cuts[span + 1] % amounts.size, cover, band)
    share = np.where(
        ~is_source[zone] & (shared > own), share * own / np.maximum(shared, share), share
    )
    excess = np.maximum(shared - own, 0) * is_source[zone]
    zones, at = np.unique(zone, return_inverse=True)
    weight, extra = (np.bincount(at, mass * each).astype(float) for each in (share, excess))
    return zones, weight, extra


def _amounts(cover: Cover, band: str | None) -> Floats:
    """Each cell's weight, with a column of nothing after the last."""
    cells, areas = cover.cells, cover.areas[1:-1]
    areas = areas[:, 1:-1] if areas.shape[1] > 1 else areas
    values = areas if band is None else cells.numbers(band)
    return np.pad(np.where(cells.present & ~np.isnan(values), values, 0), ((0, 0), (0, 1)))


def _sums(amounts: Floats, start: Ints, stop: Ints, cover: Cover, band: str | None) -> Floats:
    """Over spans of cells in a row."""
    is_wrong = ~((amounts >= 0) & np.isfinite(amounts))
    if is_wrong.any():
        before = np.r_[0, np.cumsum(is_wrong)]
        if len(wrong := np.flatnonzero(before[stop] > before[start])):
            cell = np.searchsorted(before, before[start[wrong[0]]] + 1) - 1
            row, column = np.add(divmod(cell, amounts.shape[1]), cover.cells.region[:2])
            raise OptionError(
                f"column {band!r} is negative or infinite in some "
                f"cells, such as {amounts.flat[cell]:g} in row {row}, column {column}. Give those "
                "0 or more; or if that value means no data, set it as the file's nodata."
            )
        amounts = np.where(is_wrong, 0, amounts)
    before = np.zeros(amounts.shape)
    np.cumsum(amounts[:, :-1], axis=1, out=before[:, 1:])
    return np.asarray(before.flat[stop] - before.flat[start])
