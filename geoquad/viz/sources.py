"""The layers that a table came from, opened and named."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Geometries, blanked
from geoquad.crs.identify import crs_name, same_crs
from geoquad.crs.reproject import reproject
from geoquad.errors import CRSError
from geoquad.geometry.column import GeometryColumn
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.options import Question, Shared, gather
from geoquad.viz.formatting import text

PICTURE = Question("picture")


def opened(given: Source, role: str, crs: CRS | None) -> Layer:
    """`crs` is the table's, which a source with none is taken to be in."""
    try:
        (layer,) = open_layers([given], gather(PICTURE, {}))
    except CRSError:  # projected GeoJSON, which the analysis was told the CRS of
        (layer,) = open_layers([given], gather(PICTURE, Shared(crs=crs)))
    name = role if (path := _path(given)) is None else path.name
    if crs is None and layer.crs is not None:
        raise CRSError(
            f"{name} is in {crs_name(layer.crs)}, but the table has no CRS. Give the "
            "sources that the table was made from."
        )
    return replace(layer, name=name, crs=layer.crs or crs)


def names_of(
    given: Sequence[Source], roles: Sequence[str], labels: Mapping[Hashable, str]
) -> list[str]:
    """For readers. `labels` has the user's own names for "left" and "right"."""
    names = [
        text(labels.get(side, _name(source) or role), 60)
        for source, role, side in zip(given, roles, ("left", "right"), strict=False)
    ]
    if len(set(names)) < len(names):  # such as 2013/parcels.shp and 2014/parcels.shp
        return [f"{name} ({role})" for name, role in zip(names, roles, strict=True)]
    return names


def placed(
    shapes: Geometries, own: CRS | None, crs: CRS | None, follow: bool = False
) -> Geometries:
    """A copy in `crs`, with None for what has no place there. `follow` is as in `reproject`."""
    if own and crs and not same_crs(own, crs):
        try:
            column = reproject(GeometryColumn.from_shapely(shapes), own, crs, follow).geometry
        except CRSError as error:
            cure = "To draw plain coordinates, use set_crs(None, allow_override=True)."
            raise CRSError(f"{error} {cure}") from None
        shapes = column.shapely()
    with np.errstate(invalid="ignore"):
        usable = np.isfinite(shapely.bounds(shapes).sum(axis=1) + shapely.length(shapes))
    return blanked(shapes, ~usable)


def _path(given: Source) -> Path | None:
    if isinstance(given, Layer) and given.layout.stored is not None:
        return Path(given.name)
    return Path(given) if isinstance(given, str | os.PathLike) else None


def _name(given: Source) -> str | None:
    if isinstance(given, gpd.GeoSeries) and given.name not in (None, "geometry"):
        return str(given.name)
    return None if (path := _path(given)) is None else path.stem
