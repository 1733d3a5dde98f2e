"""From positions and figures to a labelled frame."""

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from geopandas.array import GeometryArray

from geoquad._arrays import Codes, Geometries, Ints
from geoquad.layer.prepare import Layers
from geoquad.layer.source import Source


def words(codes: Codes, vocabulary: tuple[str, ...]) -> Any:
    """A text column from positions in `vocabulary`."""
    return pd.Index(vocabulary).take(codes).array


def attributes(source: Source, rows: Ints, suffix: str = "") -> pd.DataFrame:
    """The attributes that are carried, for some features, under a fresh index."""
    frame = source.attributes if source.columns is None else source.attributes[list(source.columns)]
    frame = frame.reset_index(drop=True).take(rows)
    frame.index, frame.attrs = pd.RangeIndex(len(rows)), {}
    if suffix:
        frame.columns = [f"{name}{suffix}" for name in frame.columns]
    return frame


def pair_table(
    layers: Layers,
    left: Ints,
    right: Ints,
    figures: Mapping[str, Any],
    geometry: Geometries | None,
    **notes: Any,
) -> pd.DataFrame:
    """A row for each pair: ids, figures, both features' attributes, and the geometry if any."""
    a, b = layers.left.source, layers.right.source
    columns = {"left_id": a.labels(left), "right_id": b.labels(right), **figures}
    blocks = [
        pd.DataFrame(columns, copy=False),
        attributes(a, left, "_left"),
        attributes(b, right, "_right"),
    ]
    return finish(pd.concat(blocks, axis=1), layers, geometry, **notes)


def finish(
    frame: pd.DataFrame, layers: Layers, geometry: Geometries | None, **notes: Any
) -> pd.DataFrame:
    """Add the geometry, and record how the table was made. Counts are over both sources."""
    if geometry is not None:
        frame["geometry"] = pd.Series(
            GeometryArray(geometry, crs=layers.crs), frame.index, copy=False
        )
        frame = gpd.GeoDataFrame(frame, geometry="geometry", copy=False)
    skipped = [layer.dimensions < 0 for layer in layers.distinct]
    repaired = [layer.invalid & ~gone for layer, gone in zip(layers.distinct, skipped, strict=True)]
    frame.attrs = {
        "geoquad": {
            "measure": layers.ruler.name,
            "unit": "m" if layers.crs is not None else None,
            "features": sum(map(len, layers.distinct)),
            "repaired": int(sum(map(np.count_nonzero, repaired))),
            "skipped": int(sum(map(np.count_nonzero, skipped))),
            **notes,
            "rows": len(frame),
        }
    }
    return frame
