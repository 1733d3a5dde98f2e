"""Move counts and rates from one set of zones to another."""

from collections.abc import Iterable
from typing import Any, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd

from geoquad._arrays import Floats
from geoquad.engine.faces.covered import covered, pieces
from geoquad.engine.overlaps.rows import OverlapRows
from geoquad.errors import OptionError, counted, warn
from geoquad.layer.prepare import Layers, layers_of
from geoquad.layer.source import Given, Source, open_sides
from geoquad.options import Columns, Names, Question, Shared, flag, gather, names
from geoquad.table import extended

ROUNDING = 1e-7  # a share of a source below this is put down to the measures
APPORTION = Question("apportion", ("first", "target"), least_dimensions=(2, 2))


def apportion(
    source: Given,
    target: Given,
    *,
    extensive: str | Iterable[str] = (),
    intensive: str | Iterable[str] = (),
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
    values = {name: _numbers(sides[0], name) for name in counts + rates}
    layers = layers_of(sides, False, options)

    found, targets, added = pieces(layers), len(layers.right), {}
    if counts:
        weights, outside = _shares(layers, found)
        for name in counts:
            added[name] = np.bincount(
                found.right, values[name][found.left] * weights, targets
            ).astype(float)
        _report_outside(sides[0], {name: values[name] for name in counts}, outside)
    for name in rates:
        known = found.take(~np.isnan(values[name][found.left]))
        total = np.bincount(known.right, values[name][known.left] * known.size, targets)
        with np.errstate(invalid="ignore"):
            added[name] = total / np.bincount(known.right, known.size, targets)
    if blanks := [
        f"{name} is missing in {counted(int(np.isnan(values[name]).sum()), 'feature')}, so "
        f"{counted(int(np.isnan(added[name]).sum()), 'target')} have no count"
        for name in counts
        if np.isnan(added[name]).any()
    ]:
        warn(f"{sides[0].name}: {'; '.join(blanks)}")
    return extended(layers, sides[1], added, sides[1].geometries if geometry else None)


def _numbers(source: Source, name: Any) -> Floats:
    values = source.column(name)
    if values.dtype == object and pd.api.types.infer_dtype(values) in (
        "integer",
        "floating",
        "mixed-integer-float",
        "decimal",
        "empty",
    ):
        values = pd.to_numeric(values)
    if not pd.api.types.is_numeric_dtype(values):
        raise OptionError(
            f"{source.name}: column {name!r} holds {values.dtype} values, not numbers, so it "
            'cannot be shared out. To carry a label, use overlaps with keep="largest".'
        )
    return values.to_numpy(float, na_value=np.nan)


def _shares(layers: Layers, found: OverlapRows) -> tuple[Floats, Floats]:
    """The share of its source that each overlap gets, and the share of each that none does."""
    sources = len(layers.left)
    whole = layers.sizes(layers.left, np.arange(sources))
    summed = np.bincount(found.left, found.size, sources)
    once = covered(layers, np.zeros(len(layers.right), np.int64), found)
    inside = np.zeros(sources)
    inside[once.zone] = once.size / whole[once.zone]
    inside[inside > 1 - ROUNDING] = 1
    if len(twice := np.flatnonzero(summed > whole * (inside + ROUNDING))):
        warn(
            f"{layers.right.source.name}: targets overlap each other within "
            f"{counted(len(twice), 'source feature')} ({layers.left.source.named(twice)}). Their "
            "shares are scaled down, so that nothing is counted twice."
        )
    return found.size / summed[found.left] * inside[found.left], 1 - inside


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
