"""Remove a layer's overlaps, by a rule."""

from contextlib import suppress
from functools import partial
from typing import Any, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Floats, Geometries, Ints, blanked
from geoquad.engine.faces.decompose import Faces, decompose
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.errors import OptionError, counted, warn
from geoquad.geometry import parts
from geoquad.geometry.coordinates import coordinates_of
from geoquad.geometry.overlay import robust
from geoquad.geometry.tolerance import too_thin
from geoquad.geometry.validity import is_valid
from geoquad.layer.prepare import Layer, Layers, prepare
from geoquad.layer.source import Given
from geoquad.options import Columns, OfOneLayer, Question, flag, gather, names
from geoquad.table import extended

RULES = "first", "larger", "smaller"
ROUNDS = 4
RESOLVE = Question("resolve", least_dimensions=(2, 2))


def resolve(
    layer: Given,
    *,
    priority: str = "first",
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[OfOneLayer],
) -> gpd.GeoDataFrame:
    """Give each piece of overlapping ground to one feature, and take it from the others.

    Parameters
    ----------
    layer : GeoDataFrame, GeoSeries or path
        Polygons.
    priority : "first", "larger", "smaller" or a column
        Who wins: the earlier row, the larger or the smaller feature, or the highest value. A
        missing value loses, and a tie goes to the earlier row.
    id, columns, geometry, measure, crs, invalid, threads, progress, encoding
        As in `overlaps`.
    layer_name : str, optional
        The layer to read, in a file that has several.

    Returns
    -------
    GeoDataFrame
        The same rows, index and attributes, with `removed_area`. A valid feature that loses
        nothing keeps its geometry to the bit. One that loses everything stays, empty.

    Examples
    --------
    >>> import geopandas, shapely
    >>> plots = geopandas.GeoSeries([shapely.box(0, 0, 2, 1), shapely.box(1, 0, 5, 1)])
    >>> result = resolve(plots, priority="larger")
    >>> result.area.tolist(), result.removed_area.tolist()
    ([1.0, 4.0], [1.0, 0.0])
    """
    geometry = flag("geometry", geometry)
    options = gather(
        RESOLVE, shared, id=id, columns=names(columns), uses=([priority], ()), priority=priority
    )
    layers = prepare(layer, None, options)
    shapes = layers.left
    source, rank = shapes.source, _ranks(layers, shapes, priority)
    current, removed, changed = shapes, np.zeros(len(shapes)), np.zeros(len(shapes), bool)
    # Trimming shrinks boxes, and with them the allowance for noise, so a speck that did not count
    # before may count now. Hence the further rounds, which mostly find nothing.
    for _ in range(ROUNDS):
        found, _candidates = exact_overlaps(layers.between(current), OverlapOptions(geometry=False))
        if not len(found.left):
            break
        loses = np.zeros(len(shapes), bool)
        loses[np.where(rank[found.left] > rank[found.right], found.left, found.right)] = True
        trimmed, pairs = blanked(current.main_parts, loses), np.stack([found.left, found.right])
        share_out = partial(_share_out, layers, rank, loses)
        for keepers, kept, losers, lost in decompose(current, pairs, layers.pool, share_out):
            trimmed[keepers] = kept
            np.add.at(removed, losers, lost)
        current, changed = shapes.derived(trimmed), changed | loses

    result = np.where(
        changed | (shapes.invalid & (shapes.dimensions == 2)), current.main_parts, source.geometries
    )
    result[changed & shapely.is_missing(result)] = shapely.Polygon()
    if len(gone := np.flatnonzero(changed & shapely.is_empty(result))):
        warn(
            f"{source.name}: {counted(len(gone), 'feature')} lost everything "
            f"({source.named(gone)}); such rows stay, with an empty geometry"
        )
    notes: dict[str, Any] = {
        "trimmed": int(changed.sum()) - len(gone),
        "emptied": len(gone),
    }
    return extended(
        layers, source, {"removed_area": removed}, result if geometry else None, **notes
    )


def _ranks(layers: Layers, layer: Layer, priority: Any) -> Ints:
    """Each feature's place in the queue for ground: 0 beats all."""
    if not isinstance(priority, str | int):
        raise OptionError(f"priority must be {', '.join(RULES)} or one column, not {priority!r}.")
    if priority == "first":
        return np.arange(len(layer))
    if priority in RULES:
        # Rounded, so that plots of one size tie wherever they lie.
        fraction, power = np.frexp(layers.sizes(layer, np.arange(len(layer))))
        values = pd.Series(np.ldexp(fraction.round(9), power))
    else:
        try:
            values = layer.source.column(priority).reset_index(drop=True)
        except OptionError as error:
            raise OptionError(f"priority must be {', '.join(RULES)} or a column. {error}") from None
        if pd.api.types.is_string_dtype(values.dropna()) and values.dtype != "category":
            with suppress(ValueError):  # numbers stored as text: "10" beats "9"
                values = pd.to_numeric(values)
    try:
        order = values.sort_values(ascending=priority == "smaller", kind="stable").index
    except TypeError as error:
        raise OptionError(
            f"{layer.source.name}: column {priority!r} has no order: {error}."
        ) from error
    return np.argsort(order.to_numpy())


def _share_out(
    layers: Layers, rank: Ints, loses: np.ndarray, faces: Faces
) -> tuple[Ints, Geometries, Ints, Floats]:
    """For this tile's own losers: what each keeps, and each face that one loses, by its area."""
    best = np.full(len(faces.polygons), len(rank))
    np.minimum.at(best, faces.face, rank[faces.feature])
    wins, ours = rank[faces.feature] == best[faces.face], faces.own & loses[faces.feature]
    lost = coordinates_of(faces.polygons[faces.face[ours & ~wins]])
    areas = layers.ruler.sizes(lost, np.arange(len(lost.dimensions)))

    rows = np.flatnonzero(ours & wins)
    rows = rows[np.argsort(faces.feature[rows], kind="stable")]
    keepers, owner = np.unique(faces.feature[rows], return_inverse=True)
    kept = parts.collect(faces.polygons[faces.face[rows]], owner, len(keepers))
    several = np.bincount(owner) > 1
    kept[several] = _merged(kept[several])

    singles, owner = parts.explode(kept)
    real = ~too_thin(shapely.area(singles), shapely.length(singles), shapely.bounds(singles))
    kept = parts.collect(singles[real], owner[real], len(keepers))
    left = shapely.is_geometry(kept)
    return keepers[left], kept[left], faces.feature[ours & ~wins], areas


def _merged(bundles: Geometries) -> Geometries:
    """Faces share their edges to the bit, so joining them is only dropping those edges."""
    merged = robust.attempt(
        lambda some, _: shapely.coverage_union_all(some[:, None], axis=1), bundles, bundles
    )
    failed = ~is_valid(merged)
    merged[failed] = parts.unite_parts(bundles[failed])
    return merged
