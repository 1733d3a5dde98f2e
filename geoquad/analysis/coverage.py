"""How much of each zone is covered."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from geoquad._arrays import Floats, Ints, concat_columns
from geoquad.analysis.amounts import ZoneSums, combined
from geoquad.analysis.cells import SIZE, CellTotals, OverCells
from geoquad.analysis.classes import Classes, classes_by, merged
from geoquad.engine.faces.covered import Covered, covered, covered_by_any
from geoquad.engine.overlaps import tolerant
from geoquad.errors import OptionError
from geoquad.io.raster.file import is_raster
from geoquad.layer.batches import batch_layer
from geoquad.layer.further import RightLayers, open_several
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.options import (
    Columns,
    Distance,
    Options,
    Question,
    Shared,
    flag,
    gather,
    length,
    names,
)
from geoquad.results.result import Result, Values
from geoquad.results.tables import own_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Rows

WHOLE = 1 - 1e-12  # pieces that add up to this share of a zone are all of it
CURE = "To count points or measure lines in zones, use summarize; to make areas of them, buffer."
OF_LINES = "For lines that run along lines, give --tolerance (tolerance= in Python)."
COVERAGE = Question(
    "coverage",
    ("zones", "cover"),
    least_dimensions=(1, 2),
    cure=f"{CURE} {OF_LINES}",
    takes_raster=True,
    tiles=True,
)


def coverage(
    zones: Source,
    cover: Source | Mapping[str, Source],
    *,
    by: str | list[str] | None = None,
    wide: bool = False,
    tolerance: Distance = 0,
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
    """Every zone, with how much of it `cover` covers. Ground that is covered twice counts once.

    Parameters
    ----------
    zones : GeoDataFrame, GeoSeries or path
        Polygons or lines. A line along the cover's border is covered.
    cover : GeoDataFrame, GeoSeries or path; or a dict of them
        Polygons. Several covers, by name, each get `covered_area_<name>` and
        `covered_share_<name>`, after the columns for all of them together. One cover may be a
        GeoTIFF, whose cells are the polygons, with the columns `band_1`, `band_2` and so on.
    by : str or list, optional
        Columns of `cover`. There is then a row for each zone and each class that covers some of
        it; a zone that nothing covers has one row, with no class.
    wide : bool
        With `by`, one row for each zone, and columns for each class as for several covers.
    tolerance : float or str
        With this, `cover` may have lines, which cover the lines that run that close along them.
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding,
    arrow, output, overwrite
        As in `overlaps`. `id` and `columns` are those of `zones`.

    Returns
    -------
    GeoDataFrame
        The zones' rows, index and geometry, with `covered_area` (`covered_length` for lines) and
        `covered_share`. The share of a zone with no geometry is NaN.

    Examples
    --------
    >>> import geopandas, shapely
    >>> parcels = geopandas.GeoSeries([shapely.box(0, 0, 4, 1), shapely.box(8, 0, 9, 1)])
    >>> floods = geopandas.GeoSeries([shapely.box(0, 0, 2, 1), shapely.box(1, 0, 3, 1)])
    >>> coverage(parcels, floods, geometry=False)
       covered_area  covered_share
    0           3.0           0.75
    1           0.0           0.00
    >>> marsh = shapely.box(2, 0, 8.5, 1)
    >>> coverage(parcels, {"flood": floods, "marsh": marsh}).filter(like="share")
       covered_share  covered_share_flood  covered_share_marsh
    0            1.0                 0.75                  0.5
    1            0.5                 0.00                  0.5
    """
    keys = [x for x in names(by if isinstance(by, list) else [by]) or () if x is not None]
    tolerance, geometry = length("tolerance", tolerance), flag("geometry", geometry)
    given: dict[str, Any] = {"tolerance": tolerance} if tolerance else {}
    options = gather(
        replace(COVERAGE, least_dimensions=(1, 1), cure=CURE) if tolerance else COVERAGE,
        shared,
        id=(id, None),
        columns=(names(columns), []),
        uses=((), keys),
        by=keys if len(keys) > 1 else next(iter(keys), None),
        geometry=geometry,
        **given,
    )
    covers, reach = _named_covers(cover), float(tolerance)
    asked = _Asked(keys, reach, geometry)
    partners = partial(tolerant.candidates, tolerance=reach)
    plan = partial(Rows, keeps_rows=True, unites_piles=True, reach=reach, partners=partners)
    if covers is not None:
        if keys:
            raise OptionError("by is for one cover. Leave it out, or ask of each cover in turn.")
        for name in (name for name, source in covers.items() if is_raster(source)):
            raise OptionError(
                f"the cover {name!r} is a raster, which cannot be one of several. Give it as the "
                "only cover in a call of its own: that has the same rows, so the columns line up."
            )
        options.settings["covers"] = list(covers)
        sources, rights = open_several(zones, covers, options, streams=(0, 1))
        rows, needs_extent = partial(_by_cover, asked, rights), rights.needs_extent(sources[0])
        return answer(plan(rows, needs_extent=needs_extent), sources, options)
    if flag("wide", wide) and not keys:
        raise OptionError("wide gives a column for each class, so it needs by.")
    # A raster's classes are those that any zone meets, so the zones must all be at hand.
    sources = open_layers([zones, cover], options, (1,) if wide and is_raster(cover) else (0, 1))
    for key in keys:
        sources[1].attribute(key)
    if wide:
        options.settings["wide"] = True
    if sources[1].raster:
        cells = OverCells(sources[1].name, partial(_of_cells, asked, wide), keys)
        return answer(cells.plan(sources[0]), sources, options)
    rows = partial(_long, asked)
    if wide:
        rows = partial(_by_class, asked, _all_classes(sources[1], keys, options))
    return answer(plan(rows, takes_pieces=not wide), sources, options)


class _Asked(NamedTuple):
    keys: list[Hashable]
    tolerance: float
    geometry: bool


def _named_covers(cover: Source | Mapping[str, Source]) -> dict[str, Source] | None:
    """None for one source, which may be a mapping too: that of GeoJSON."""
    if not isinstance(cover, Mapping):
        return None
    if isinstance(cover.get("type"), str) or isinstance(cover.get("features"), list):
        return None
    covers = {str(name): source for name, source in cover.items()}
    if not covers or len(covers) < len(cover) or "" in covers:
        raise OptionError('give each cover a name of its own, as in {"flood": a, "marsh": b}.')
    return covers


def _all_classes(cover: Layer, keys: list[Hashable], options: Options) -> Classes:
    """Each has columns in every batch, so a cover that streams is read once more for them."""
    classes = classes_by(cover, keys)[1]
    classes.check_width(2, cover.name)
    for data in cover.passes.batches(None) if cover.passes else ():
        batch = batch_layer([data], cover.name, options.rules.skips_impossible)
        classes = merged([classes, classes_by(batch, keys)[1]], cover.name)[1]
        classes.check_width(2, cover.name)
    return classes


def _covered(layers: LayerPair, kinds: Ints, tolerance: float) -> Covered:
    if tolerance:
        tolerant.warn_unless_lines(layers)
    return covered(layers, kinds, tolerance=tolerance)


def _long(asked: _Asked, layers: LayerPair) -> Result:
    if layers.pieces is not None:
        return _long_rows(layers, *_added_up(layers, layers.pieces, asked.keys), asked)
    kinds, classes = classes_by(layers.right.source, asked.keys)
    return _long_rows(layers, _covered(layers, kinds, asked.tolerance), classes, asked)


def _added_up(
    layers: LayerPair, pieces: Iterable[LayerPair], keys: list[Hashable]
) -> tuple[Covered, Classes]:
    """As shares of the pieces' own sizes, so that full cover comes to exactly all."""
    every, wholes, several = np.arange(len(layers.left)), np.zeros(len(layers.left)), []
    for piece in pieces:
        kinds, classes = classes_by(piece.right.source, keys)
        zone, kind, size = covered(piece, kinds)
        several.append(ZoneSums(zone, kind, classes, {SIZE: size}))
        wholes += piece.sizes(piece.left, every)
    zone, kind, classes, amounts = combined(several, layers.right.source.name)
    shares = amounts[SIZE] / wholes[zone]
    return Covered(zone, kind, shares * layers.sizes(layers.left, zone)), classes


def _by_class(asked: _Asked, every: Classes, layers: LayerPair) -> Result:
    kinds, classes = classes_by(layers.right.source, asked.keys)
    places = merged([every, classes], layers.right.source.name)[0][1]
    found = _covered(layers, places[kinds], asked.tolerance)
    together = covered_by_any(layers, [layers.right], found, asked.tolerance)
    return _wide_rows(layers, found, together, every.labels(), asked)


def _of_cells(asked: _Asked, wide: bool, layers: LayerPair, cells: CellTotals) -> Result:
    if asked.tolerance:
        tolerant.warn_unless_lines(layers)
    zone, kind, classes, amounts = cells.sums
    found = Covered(zone, kind, amounts[SIZE])
    if not wide:
        return _long_rows(layers, found, classes, asked)
    classes.check_width(2, layers.right.source.name)
    return _wide_rows(layers, found, cells.ground[0], classes.labels(), asked)


def _by_cover(asked: _Asked, covers: RightLayers, layers: LayerPair) -> Result:
    pairs, tolerance = covers.pairs(layers), asked.tolerance
    rows = [
        covered(each, np.full(len(each.right), k), tolerance=tolerance)
        for k, each in enumerate(pairs.values())
    ]
    found, first = Covered(*concat_columns(rows)), next(iter(pairs.values()))
    together = covered_by_any(first, [each.right for each in pairs.values()], found, tolerance)
    return _wide_rows(first, found, together, list(pairs), asked)


def _wide_rows(
    layers: LayerPair, found: Covered, together: Floats, labels: list[str], asked: _Asked
) -> Result:
    zones, every = layers.left, np.arange(len(layers.left))
    sizes = np.zeros((len(labels), len(zones)))
    sizes[found.kind, found.zone] = found.size
    added: dict[Hashable, Values] = {**_metrics(layers, every, together)}
    for metric, columns in _metrics(layers, every, sizes).items():
        added |= {f"{metric}_{label}": x for label, x in zip(labels, columns, strict=True)}
    return own_rows(layers, zones.source, added, zones.source.geometry if asked.geometry else None)


def _long_rows(layers: LayerPair, found: Covered, classes: Classes, asked: _Asked) -> Result:
    (zone, kind, size), zones = found, layers.left
    bare = np.flatnonzero(np.bincount(zone, minlength=len(zones)) == 0)
    at = np.searchsorted(zone, bare)
    zone, kind, size = np.insert(zone, at, bare), np.insert(kind, at, -1), np.insert(size, at, 0)
    added = classes.columns(kind) | _metrics(layers, zone, size)
    shapes = zones.source.geometry.take(zone) if asked.geometry else None
    return own_rows(layers, zones.source, added, shapes, zone)


def _metrics(layers: LayerPair, zone: Ints, size: Floats) -> dict[Hashable, Floats]:
    """`size` is what is covered of each `zone`, or has such a row for each of several covers."""
    whole, dimensions = layers.sizes(layers.left, zone), layers.left.dimensions[zone]
    size = np.where(size >= whole * WHOLE, whole, size)
    metrics: dict[Hashable, Floats] = {}
    if not layers.has(0, 1) or layers.has(0, 2):
        metrics["covered_area"] = np.where(dimensions == 2, size, 0.0)
    if layers.has(0, 1):
        metrics["covered_length"] = np.where(dimensions == 1, size, 0.0)
    with np.errstate(invalid="ignore"):
        metrics["covered_share"] = size / whole
    return metrics
