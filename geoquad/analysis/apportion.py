"""Move counts and rates from one set of zones to another."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints, Mask
from geoquad.analysis.coverage import CURE
from geoquad.analysis.thresholds import Thresholds
from geoquad.engine.faces.covered import covered, pieces
from geoquad.engine.overlaps.rows import OverlapRows
from geoquad.engine.overlaps.weighted import ROUNDING, Weighted, weighted
from geoquad.engine.raster.weights import weighted_by_cells
from geoquad.errors import GeometryError, OptionError, counted, first_few, warn
from geoquad.io.tally import Tally
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair, pair
from geoquad.options import Columns, Names, Options, Question, Shared, flag, gather, names
from geoquad.results.result import Result, Values
from geoquad.results.tables import own_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Totals

NO_LABELS = 'It cannot be shared out. To carry a label, use overlaps with keep="largest".'
OUTSIDE = "left outside the targets"
APPORTION = Question("apportion", ("first", "target"), least_dimensions=(2, 2), cure=CURE)
WEIGHTS = Question("apportion", ("first", "weights"), takes_raster=True)


def apportion(
    source: Source,
    target: Source,
    *,
    extensive: str | Iterable[str] = (),
    intensive: str | Iterable[str] = (),
    weights: Source | None = None,
    weight_column: str | None = None,
    min_area: float = 0,
    min_share: float = 0,
    id: Names = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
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
        Or a GeoTIFF, whose cells are polygons.
    weight_column : str, optional
        The column of `weights` to use, such as floor space, or a raster's `band_1`.
    min_area, min_share : float
        The piece that a source feature has in a target does not count if it is under `min_area`
        (m²), or under `min_share` (0 to 1) of that feature's area. Its part goes to the feature's
        other pieces; if there are none, it is left outside.
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding,
    arrow, output, overwrite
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
    thresholds = Thresholds.checked(min_area, min_share)
    options = gather(
        APPORTION,
        shared,
        id=id,
        columns=([], names(columns)),
        uses=(counts + rates, ()),
        extensive=counts,
        intensive=rates,
        min_area=thresholds.min_area,
        min_share=thresholds.min_share,
    )
    if weights is not None and options.is_tiled:
        raise OptionError("apportion with weights cannot run on Dask. Run it without workers.")
    sources = open_layers([source, target], options, streams=(0, 1) if weights is None else ())
    for name in counts + rates:
        sources[0].numbers(name, NO_LABELS)

    def share_out(layers: LayerPair) -> _TargetSums:
        found = pieces(layers)
        spread = (
            None if weights is None else _spread(layers, found, weights, weight_column, options)
        )
        is_large = thresholds.are_met(layers, layers.left, found.left, found.size)
        return _shared_out(layers, found, is_large, spread, counts, rates)

    plan = Totals(
        share_out,
        _combined,
        partial(_rows, counts, rates, geometry),
        lead=1,
        keeps_rows=True,
        reach=np.inf,
    )
    return answer(plan, sources, options)


class _Shares(NamedTuple):
    """What source features have in targets."""

    source: Ints
    target: Ints
    amount: Floats  # an area, a weight or a share


class _TargetSums(NamedTuple):
    targets: (
        pd.DataFrame
    )  # by row in the whole source; columns are a name, and what is summed of it
    counts: pd.DataFrame  # for each: its total, and how much is missing and is left outside
    outside: Tally[str]  # the source features that are not wholly in the targets


def _shared_out(
    layers: LayerPair,
    found: OverlapRows,
    is_large: Mask,
    spread: Weighted | None,
    counts: list[Hashable],
    rates: list[Hashable],
) -> _TargetSums:
    source, targets = layers.left.source, len(layers.right)
    sums, totals, outside = {}, {}, Tally[str]()
    slivers = (found.left * targets + found.right)[~is_large]

    def without_slivers(rows: _Shares) -> _Shares:
        keep = ~np.isin(rows.source * targets + rows.target, slivers)
        return _Shares._make(column[keep] for column in rows)

    ways = {"area": without_slivers(_Shares(found.left, found.right, found.size))}
    if spread:
        ways["weight"] = without_slivers(_Shares(spread.source, spread.target, spread.weight))
    if counts:
        given_out, rest = _all_shares(layers, found, spread)
        if len(slivers):
            given_out, rest = _handed_on(given_out, without_slivers(given_out), ways["area"], rest)
        origin, goal, shares = given_out
        outside.count(OUTSIDE, source.counted(np.flatnonzero(rest)))
    for name in counts:
        values = source.numbers(name, NO_LABELS)
        sums[name, "count"] = np.bincount(goal, values[origin] * shares, targets)
        given = np.where(np.isnan(values), 0, values)
        totals[name] = (
            np.isnan(values).sum(),
            np.abs(given).sum(),
            np.abs(given) @ rest,
            given @ rest,
        )
    for name, (way, (origin, goal, weight)) in product(rates, ways.items()):
        values = source.numbers(name, NO_LABELS)[origin]
        known = ~np.isnan(values)
        sums[name, f"by {way}"] = np.bincount(goal[known], (values * weight)[known], targets)
        sums[name, way] = np.bincount(goal[known], weight[known], targets)
    labels = pd.Index(list(sums), tupleize_cols=False)
    table = pd.DataFrame(
        np.array([*sums.values()], float).T, layers.right.source.row_numbers, labels
    )
    return _TargetSums(table, pd.DataFrame(totals, ["missing", "total", "lost", "amount"]), outside)


def _handed_on(
    shares: _Shares, retained: _Shares, areas: _Shares, outside: Floats
) -> tuple[_Shares, Floats]:
    """Give each source's `shares` to the pieces that are `retained`; and its share in none.

    Where only slivers had any weight, the other pieces get the shares by their `areas`.
    """
    count = len(outside)
    unweighted = np.bincount(retained.source, minlength=count)[areas.source] == 0
    source, target, amount = (np.r_[x, y[unweighted]] for x, y in zip(retained, areas, strict=True))
    before, after = (
        np.bincount(shares.source, shares.amount, count),
        np.bincount(source, amount, count),
    )
    amount = amount / after[source] * before[source]
    some = amount > 0  # or a missing count would blank a target that gets none of it
    return _Shares(source[some], target[some], amount[some]), np.where(
        (after == 0) & (before > 0), 1, outside
    )


def _combined(several: Sequence[_TargetSums]) -> _TargetSums:
    every, outside = pd.concat([each.targets for each in several]), Tally[str]()
    for each in several:
        outside.merge(each.outside)
    targets = every.groupby(level=0).sum().mask(every.isna().groupby(level=0).any())
    return _TargetSums(targets, sum(each.counts for each in several), outside)


def _rows(
    counts: list[Hashable],
    rates: list[Hashable],
    geometry: bool,
    layers: LayerPair,
    targets: Layer,
    sums: _TargetSums,
) -> Result:
    own = sums.targets.reindex(targets.row_numbers, fill_value=0.0)
    columns = {label: values.to_numpy() for label, values in own.items()}
    added: dict[Hashable, Values] = {name: columns[name, "count"] for name in counts}
    for name, way in product(rates, ("area", "weight")):
        if (name, way) in columns:
            with np.errstate(invalid="ignore"):
                mean = columns[name, f"by {way}"] / columns[name, way]
            added[name] = np.where(np.isnan(mean), added.get(name, mean), mean)
    _report(layers, sums)
    return own_rows(layers, targets, added, targets.geometry if geometry else None)


def _report(layers: LayerPair, sums: _TargetSums) -> None:
    name, left_out, blanks = layers.left.source.name, [], []
    unknown = dict(sums.targets.isna().sum().items())
    for column, (missing, total, lost, amount) in sums.counts.items():
        if lost:
            digits = 0 if abs(amount) >= 1000 else 2
            left_out.append(f"{amount:,.{digits}f} of {column} ({100 * lost / total:.3g}%)")
        if targets := unknown[column, "count"]:
            blanks.append(
                f"{column} is missing in {counted(int(missing), 'feature')}, so "
                f"{counted(targets, 'target')} {'has' if targets == 1 else 'have'} no count"
            )
    if left_out:
        features = sums.outside.counts[OUTSIDE]
        layers.report.say(
            f"{name}: {OUTSIDE}: {', '.join(left_out)}, from "
            f"{counted(features.number, 'feature')} ({first_few(features.first)})"
        )
    if blanks:
        layers.report.say(f"{name}: {'; '.join(blanks)}")


def _spread(
    layers: LayerPair, found: OverlapRows, weights: Source, column: Hashable, options: Options
) -> Weighted:
    plain: Any = {"id": (None, None), "layer": (None, None), "geometry_columns": ((), ())}
    options = replace(options, question=WEIGHTS, columns=([], []), uses=((), [column]), **plain)
    name, rows = layers.left.source.name, pd.RangeIndex(len(layers.left))
    valid = Layer(name, layers.left.main_parts, layers.crs, rows, states_crs=False)
    _, source = sides = open_layers([valid, weights], options)
    amounts = None if column is None else source.numbers(column, "Name a column of amounts.")
    if source.raster:
        spread = weighted_by_cells(
            layers, source.raster, None if column is None else str(column), found
        )
    else:
        spread = weighted(layers, _usable(sides, column, amounts, options), amounts, found)
    if len(bare := np.flatnonzero((spread.totals == 0) & (layers.left.dimensions >= 0))):
        warn(
            f"{name}: {counted(len(bare), 'feature')} with no weight in them "
            f"({layers.left.source.named(bare)}) were shared out by area."
        )
    return spread


def _usable(
    sides: list[Layer], column: Hashable, amounts: Floats | None, options: Options
) -> IndexedLayer:
    """The weights, in the CRS of the source."""
    both = pair(sides, options)
    both.report.warn([side.name for side in sides], WEIGHTS)
    layer, source = both.right, sides[1]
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
    return layer


def _all_shares(
    layers: LayerPair, found: OverlapRows, spread: Weighted | None
) -> tuple[_Shares, Floats]:
    """The share that each piece gets; and each source's share in none."""
    if spread:
        bare = layers.left.only(np.flatnonzero(spread.totals == 0))
        layers = layers.between(bare, layers.right)
        found = found.take(bare.dimensions[found.left] >= 0)
    shares, outside, twice = _shares(layers, found)
    rows = _Shares(found.left, found.right, shares)
    if spread:
        rest = 1 - np.bincount(spread.source, spread.share, len(outside))
        outside = np.where(spread.totals > 0, rest * (rest > ROUNDING), outside)
        twice = twice | spread.twice
        rows = _Shares(
            np.r_[found.left, spread.source],
            np.r_[found.right, spread.target],
            np.r_[shares, spread.share],
        )
    if twice.any():
        layers.report.warnings.count(
            f"{layers.right.source.name}: targets overlap each other within {{features}} of the "
            "source. Their shares are scaled down, so that nothing is counted twice.",
            layers.left.source.counted(np.flatnonzero(twice)),
        )
    return rows, outside


def _shares(layers: LayerPair, found: OverlapRows) -> tuple[Floats, Floats, Mask]:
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
