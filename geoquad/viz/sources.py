"""The layers that a table came from, opened and named."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
from pyproj import CRS

from geoquad._threads import ONE_THREAD
from geoquad.crs.identify import crs_name
from geoquad.errors import CRSError
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.options import Question, Shared, gather
from geoquad.results.forms import to_frame
from geoquad.results.tables import whole
from geoquad.viz.figures import text

PICTURE = Question("picture")


@dataclass(frozen=True)
class Backdrop:
    """A source layer."""

    name: str  # for messages
    label: str  # for readers
    frame: gpd.GeoDataFrame


def opened(scans: Sequence[Source], shared: Shared, id: Any) -> list[Backdrop]:
    """Files, read as an analysis with these options reads them, and indexed by their ids."""
    options = gather(PICTURE, shared, id=id)
    found = []
    for source, name, layer in zip(
        open_layers(scans, options), options.id, options.layer, strict=False
    ):
        frame, path = _as_frame(source), Path(source.name)
        if name in frame.columns:
            frame.index = frame[name].array
        found.append(Backdrop(path.name, str(layer or path.stem), frame))
    return found


def backdrops(
    given: Sequence[Source | Backdrop],
    roles: Sequence[str],
    crs: CRS | None,
    labels: Mapping[Any, str],
) -> list[Backdrop]:
    """`labels` has the user's own names for "left" and "right"."""
    roles = ["the layer"] if len(given) == 1 and "left" in roles[0] else roles
    found = [_backdrop(one, role, crs) for one, role in zip(given, roles, strict=False)]
    names = [each.label for each in found]
    if len(set(names)) < len(names):  # such as 2013/parcels.shp and 2014/parcels.shp
        names = [f"{name} ({role})" for name, role in zip(names, roles, strict=True)]
    return [
        replace(each, label=text(labels.get(side, name), 60))
        for each, name, side in zip(found, names, ("left", "right"), strict=False)
    ]


def _backdrop(given: Source | Backdrop, role: str, crs: CRS | None) -> Backdrop:
    if isinstance(given, Backdrop):
        return given
    try:
        (source,) = open_layers([given], gather(PICTURE, {}))
    except CRSError:  # projected GeoJSON, which the analysis was told the CRS of
        (source,) = open_layers([given], gather(PICTURE, Shared(crs=crs)))
    name = label = role
    if isinstance(given, str | os.PathLike):
        name, label = Path(given).name, Path(given).stem
    elif isinstance(given, gpd.GeoSeries) and given.name not in (None, "geometry"):
        name = label = str(given.name)
    if crs is None and source.crs is not None:
        raise CRSError(
            f"{name} is in {crs_name(source.crs)}, but the table has no CRS. Give the "
            "sources that the table was made from."
        )
    return Backdrop(name, label, _as_frame(source))


def _as_frame(layer: Layer) -> gpd.GeoDataFrame:
    return to_frame(whole(layer), ONE_THREAD)
