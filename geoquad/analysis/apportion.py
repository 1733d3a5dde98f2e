"""Move counts and rates from one set of zones to another."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

import geopandas as gpd
import numpy as np
from geopandas.array import GeometryArray

from geoquad._arrays import Floats, Ints, Mask
from geoquad.analysis.coverage import CURE
from geoquad.engine.faces.covered import covered, pieces
from geoquad.engine.overlaps.rows import OverlapRows
from geoquad.engine.overlaps.weighted import ROUNDING, Weighted, weighted
from geoquad.errors import GeometryError, OptionError, counted, warn
from geoquad.layer.prepare import Layers, layers_of
from geoquad.layer.source import Given, Source, check_crs, open_sides, open_source
from geoquad.options import Columns, Names, Options, Question, Shared, flag, gather, names
from geoquad.table import extended

NO_LABELS = 'It cannot be shared out. To carry a label, use overlaps with keep="largest".'
APPORTION = Question("apportion", ("first", "target"), least_dimensions=(2, 2), cure=CURE)
WEIGHTS = Question("apportion", ("first", "weights"))


def apportion(
    source: Given,
    target: Given,
    *,
    extensive: str | Iterable[str] = (),
    intensive: str | Iterable[str] = (),
    weights: Given | None = None,
    weight_column: str | None = None,
    id: Names = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> gpd.GeoDataFrame:
    """The target's rows, with the source's counts shared out by area, and its rates averaged.

    Parameters
    ----------
    source, target : GeoDataFrame, GeoSeries or path
        Polygons. Values are taken to be spread evenly over each source feature.
    extensive : str or list of str
        Columns of counts, such as population. They are conserved where the targets cover the
        sources, and a warning gives the part left outside. A target that draws on a missing count
        gets a missing count, and one that meets no source gets 0.
    intensive : str or list of str
        Columns of rates, such as income per head. Each is averaged over the part of a target for
        which it is known, and is missing if there is none.
    weights : GeoDataFrame, GeoSeries or path, optional
        Polygons, lines or points, such as houses. Values are spread over these instead, by area,
        length or count. A source feature that meets none falls back to its area, with a warning.
    weight_column : str, optional
        A column of `weights` to go by, such as floor space.
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding
        As in `overlaps`. `columns` are those of `target`.

    Returns
    -------
    GeoDataFrame
        The target's rows, index, geometry and CRS, with a column for each of those named.

    Examples
    --------
    >>> import geopandas, shapely
    >>> town = geopandas.GeoDataFrame({"people": [800]}, geometry=[shapely.box(0, 0, 4, 1)])
    >>> wards = geopandas.GeoSeries([shapely.box(0, 0, 1, 1), shapely.box(1, 0, 9, 1)])
    >>> apportion(town, wards, extensive="people").people.tolist()
    [200.0, 600.0]
    """
    counts, rates = names(extensive) or [], names(intensive) or []
    if not counts and not rates:
        raise OptionError("name the columns to move: counts as extensive, rates as intensive.")
    if both := [name for name in counts if name in rates]:
        raise OptionError(f"{both[0]!r} is given as extensive and as intensive. Choose one.")
    if weights is None and weight_column is not None:
        raise OptionError("weight_column is a column of weights. Give that layer too.")
    geometry = flag("geometry", geometry)
    options = gather(
        APPORTION,
        shared,
        id=id,
        columns=([], names(columns)),
        uses=(counts + rates, ()),
        extensive=counts,
        intensive=rates,
    )
    sides = open_sides(source, target, options)
    values = {name: sides[0].numbers(name, NO_LABELS) for name in counts + rates}
    layers = layers_of(sides, False, options)

    found, targets, added = pieces(layers), len(layers.right), {}
    spread = None if weights is None else _spread(layers, found, weights, weight_column, options)
    if counts:
        origin, goal, shares, outside = _all_shares(layers, found, spread)
        for name in counts:
            added[name] = np.bincount(goal, values[name][origin] * shares, targets).astype(float)
        _report_outside(sides[0], {name: values[name] for name in counts}, outside)
    for name in rates:
        added[name] = _mean(values[name][found.left], found.right, found.size, targets)
        if spread:
            mean = _mean(values[name][spread.source], spread.target, spread.weight, targets)
            added[name] = np.where(np.isnan(mean), added[name], mean)
    if blanks := [
        f"{name} is missing in {counted(int(np.isnan(values[name]).sum()), 'feature')}, so "
        f"{counted(int(np.isnan(added[name]).sum()), 'target')} have no count"
        for name in counts
        if np.isnan(added[name]).any()
    ]:
        warn(f"{sides[0].name}: {'; '.join(blanks)}")
    return extended(layers, sides[1], added, sides[1].geometries if geometry else None)


def _mean(values: Floats, target: Ints, weights: Floats, count: int) -> Floats:
    known = ~np.isnan(values)
    total = np.bincount(target[known], (values * weights)[known], count)
    with np.errstate(invalid="ignore"):
        return np.asarray(total / np.bincount(target[known], weights[known], count), float)


def _spread(
    layers: Layers, found: OverlapRows, weights: Given, column: Any, options: Options
) -> Weighted:
    plain: Any = {"id": (None, None), "layer": (None, None), "placed_by": ((), ())}
    options = replace(options, question=WEIGHTS, columns=([], []), uses=((), [column]), **plain)
    clean = gpd.GeoDataFrame(geometry=GeometryArray(layers.left.main_parts, crs=layers.crs))
    source = open_source([clean, weights], 1, options)
    sides = Source(layers.left.source.name, clean, layers.crs, False), source
    check_crs(sides, options)
    amounts = None if column is None else source.numbers(column, "Name a column of amounts.")
    layer = layers_of(sides, False, options).right
    usable = True if amounts is None else (amounts >= 0) & np.isfinite(amounts)
    if len(wrong := np.flatnonzero((layer.dimensions >= 0) & np.logical_not(usable))):
        raise OptionError(
            f"{source.name}: column {column!r} is negative or missing in "
            f"{counted(len(wrong), 'feature')} ({source.named(wrong)}). Give those 0 or more."
        )
    if len(np.unique(layer.dimensions[layer.dimensions >= 0])) > 1:
        raise GeometryError(
            f"{source.name}: weights must be all polygons, all lines or all points. Leave out "
            "the others, or buffer them."
        )
    spread = weighted(layers, layer, amounts, found)
    if len(bare := np.flatnonzero((spread.totals == 0) & (layers.left.dimensions >= 0))):
        warn(
            f"{sides[0].name}: {counted(len(bare), 'feature')} with no weight in them "
            f"({layers.left.source.named(bare)}) were shared out by area."
        )
    return spread


def _all_shares(
    layers: Layers, found: OverlapRows, spread: Weighted | None
) -> tuple[Ints, Ints, Floats, Floats]:
    """Sources, targets and the share that each gets; and each source's share in none."""
    if spread:
        bare = layers.left.only(np.flatnonzero(spread.totals == 0))
        layers, found = (
            layers.between(bare, layers.right),
            found.take(bare.dimensions[found.left] >= 0),
        )
    shares, outside, twice = _shares(layers, found)
    rows = found.left, found.right, shares
    if spread:
        rest = 1 - np.bincount(spread.source, spread.share, len(outside))
        outside, twice = (
            np.where(spread.totals > 0, rest * (rest > ROUNDING), outside),
            twice | spread.twice,
        )
        rows = (
            np.r_[found.left, spread.source],
            np.r_[found.right, spread.target],
            np.r_[shares, spread.share],
        )
    if twice.any():
        warn(
            f"{layers.right.source.name}: targets overlap each other within "
            f"{counted(int(twice.sum()), 'source feature')} "
            f"({layers.left.source.named(np.flatnonzero(twice))}). Their shares are scaled down, "
            "so that nothing is counted twice."
        )
    return *rows, outside


def _shares(layers: Layers, found: OverlapRows) -> tuple[Floats, Floats, Mask]:
    """By area: each overlap's share, each source's share in none, and where targets overlap."""
    sources = len(layers.left)
    whole = layers.sizes(layers.left, np.arange(sources))
    summed = np.bincount(found.left, found.size, sources)
    once = covered(layers, np.zeros(len(layers.right), np.int64), found)
    inside = np.zeros(sources)
    inside[once.zone] = once.size / whole[once.zone]
    inside[inside > 1 - ROUNDING] = 1
    twice = summed > whole * (inside + ROUNDING)
    return found.size / summed[found.left] * inside[found.left], 1 - inside, twice


def _report_outside(source: Source, counts: dict[Any, Floats], outside: Floats) -> None:
    notes = []
    for name, values in counts.items():
        if lost := np.nansum(np.abs(values) * outside):
            share = 100 * lost / np.nansum(np.abs(values))
            amount = np.nansum(values * outside)
            notes.append(f"{amount:,.{0 if abs(amount) >= 1000 else 2}f} of {name} ({share:.3g}%)")
    if notes:
        rows = np.flatnonzero(outside)
        warn(
            f"{source.name}: left outside the targets: {', '.join(notes)}, from "
            f"{counted(len(rows), 'feature')} ({source.named(rows)})"
        )
