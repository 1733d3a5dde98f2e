"""A table and the layers that it came from, in one set of coordinates."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from geoquad._arrays import Floats, Geometries
from geoquad.crs.identify import crs_name, half_turn, is_lonlat, same_crs, unit_size
from geoquad.errors import CRSError, OptionError, counted, first_few
from geoquad.layer.source import Given, open_sources
from geoquad.options import Question, Shared, gather
from geoquad.viz.colours import Classes, classify
from geoquad.viz.labels import Labels
from geoquad.viz.outlines import singles

SCALE_HOLDS = 1_500_000  # metres; one scale bar misleads on a wider map

PICTURE = Question("picture")


@dataclass(frozen=True)
class Backdrop:
    """A source layer, with the name to show for it."""

    name: str
    frame: gpd.GeoDataFrame


@dataclass(frozen=True)
class Scene:
    words: Labels
    classes: Classes
    crs: Any
    shapes: Geometries  # for each row; None where there is nothing to draw
    backdrops: list[Backdrop]
    layers: list[Geometries]  # for each backdrop

    def box(self) -> Floats:
        """What to show: the rows, and the layers too unless they would dwarf them."""
        rows = extent(self.shapes)
        if rows is not None and self.words.subject.tiles:
            return rows
        whole = extent(np.concatenate([self.shapes, *self.layers]))
        if whole is None:
            return np.array([0.0, 0, 1, 1])
        dwarfed = rows is not None and 0 < 2 * longer_side(rows) < longer_side(whole)
        return rows if rows is not None and dwarfed else whole

    def aspect(self, box: Floats) -> float:
        """How much longer a unit of y is than one of x."""
        if not is_lonlat(self.crs):
            return 1.0
        return 1 / max(float(np.cos((box[1] + box[3]) / 2 * unit_size(self.crs))), 0.1)

    def metres(self, box: Floats) -> float | None:
        """The true length of a unit of x amid `box`, unless no one figure serves all of it."""
        if self.crs is None or self.crs.geodetic_crs is None:
            return None if self.crs is None else unit_size(self.crs)
        globe, (x, y) = self.crs.geodetic_crs, (box[:2] + box[2:]) / 2
        step = longer_side(box) / 100
        to_globe = pyproj.Transformer.from_crs(self.crs, globe, always_xy=True)
        ends = np.degrees(np.array(to_globe.transform([x, x + step], [y, y])) * unit_size(globe))
        length = self.crs.get_geod().line_length(*ends)
        return length / step if 0 < 100 * length < SCALE_HOLDS else None

    def undrawn(self) -> list[str]:
        """A note on the rows that have no place on the map, if there are any."""
        count = int(shapely.is_missing(self.shapes).sum())
        return [f"Not on the map: {counted(count, 'row')} with no geometry."] if count else []


def stage(
    table: Any, sources: Sequence[Given | Backdrop | None], column: Hashable, crs: Any = None
) -> Scene:
    """Check what a picture was given, and bring it to `crs`: by default the table's."""
    if isinstance(table, str | os.PathLike):
        raise OptionError(f"{table} is a path. Open the table first, with geoquad.read().")
    if not isinstance(table, gpd.GeoDataFrame) or table.active_geometry_name not in table.columns:
        raise OptionError(
            f"the table is a {type(table).__name__} with no geometry to draw. Give the "
            "GeoDataFrame that an analysis returns, made without geometry=False."
        )
    if not table.columns.is_unique:
        twice = first_few(table.columns[table.columns.duplicated()])
        raise OptionError(f"the table has several columns named {twice}. Rename them.")
    if sources[0] is None and sources[-1] is not None:
        raise OptionError(
            "right was given without left. Give the sources as the analysis had them."
        )
    words, crs = Labels(table), None if table.crs is None else crs or table.crs
    given = [source for source in sources if source is not None]
    roles = ("the left layer", "the right layer") if len(given) > 1 else ("the layer",)
    backdrops = [_backdrop(one, role, table.crs) for one, role in zip(given, roles, strict=False)]
    frames = table, *(backdrop.frame for backdrop in backdrops)
    every = [_placed(frame, table.crs, crs) for frame in frames]
    if is_lonlat(crs):
        every = _together(every, 2 * half_turn(crs))
    return Scene(words, classify(words, column), crs, every[0], backdrops, every[1:])


def opened(paths: Sequence[str], shared: Shared, id: Any = None) -> list[Backdrop]:
    """Files, read as an analysis with these options reads them, and indexed by their ids."""
    options = gather(PICTURE, shared, id=id)
    backdrops = []
    for source, name in zip(open_sources(paths, options), options.id, strict=False):
        frame = source.frame.set_crs(source.crs, allow_override=True)
        if name in frame.columns:
            frame.index = frame[name].array
        backdrops.append(Backdrop(Path(source.name).name, frame))
    return backdrops


def extent(shapes: Geometries) -> Floats | None:
    drawn = shapes[~shapely.is_missing(shapes)]
    return shapely.total_bounds(drawn) if len(drawn) else None


def longer_side(box: Floats) -> float:
    return float((box[2:] - box[:2]).max())


def padded(box: Floats, share: float, crs: Any) -> Floats:
    """`box` with a margin, and no thinner than half its length. A point gets about 100 m."""
    side = longer_side(box) or (0.001 if is_lonlat(crs) else 1 if crs is None else 100)
    half = np.maximum(box[2:] - box[:2], side / 2) / 2 + side * share
    centre = (box[:2] + box[2:]) / 2
    return np.concatenate([centre - half, centre + half])


def _backdrop(given: Given | Backdrop, role: str, crs: Any) -> Backdrop:
    if isinstance(given, Backdrop):
        return given
    try:
        (source,) = open_sources([given], gather(PICTURE, {}))
    except CRSError:  # projected GeoJSON, which the analysis was told the CRS of
        (source,) = open_sources([given], gather(PICTURE, Shared(crs=crs)))
    name = Path(given).name if isinstance(given, str | os.PathLike) else role
    if crs is None and source.crs is not None:
        raise CRSError(
            f"{name} is in {crs_name(source.crs)}, but the table has no CRS. Give the "
            "sources that the table was made from."
        )
    return Backdrop(name, source.frame)


def _placed(frame: gpd.GeoDataFrame, assumed: Any, crs: Any) -> Geometries:
    column = frame.geometry if frame.crs is not None else frame.geometry.set_crs(assumed)
    if not same_crs(column.crs, crs):
        try:
            column = column.to_crs(crs)
        except pyproj.exceptions.ProjError as error:
            raise CRSError(
                f"{crs_name(column.crs)} cannot be transformed to {crs_name(crs)}. "
                "To draw plain coordinates, use set_crs(None, allow_override=True)."
            ) from error
    shapes = np.array(column.array, dtype=object)
    with np.errstate(invalid="ignore"):
        usable = np.isfinite(shapely.bounds(shapes).sum(axis=1) + shapely.length(shapes))
    shapes[~usable] = None
    return shapes


def _together(every: list[Geometries], turn: float) -> list[Geometries]:
    """Move parts by whole turns, so that what lies across the antimeridian is in one piece."""
    boxes = [shapely.bounds(singles(shapes)[0]) for shapes in every]
    leading = next((each for each in boxes if len(each)), None)
    if leading is None:
        return every
    west, east = leading[:, 0], leading[:, 2]
    middle = (west.min() + east.max()) / 2
    if east.max() - west.min() > turn / 2:
        shift = np.floor((west + east) / 2 / turn) * turn
        low, high = (west - shift).min(), (east - shift).max()
        middle = (low + high) / 2 if high - low < turn / 2 else middle
    moved = []
    for shapes, box in zip(every, boxes, strict=True):
        shifts = np.round((middle - (box[:, 0] + box[:, 2]) / 2) / turn) * turn
        if shifts.any():
            xy = shapely.get_coordinates(shapes)
            xy[:, 0] += np.repeat(shifts, shapely.get_num_coordinates(singles(shapes)[0]))
            shapes = shapely.set_coordinates(shapes.copy(), xy)
        moved.append(shapes)
    return moved
