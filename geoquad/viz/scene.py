"""A table and the layers that it came from, in one set of coordinates."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Ints
from geoquad.crs.identify import half_turn, is_lonlat, unit_size
from geoquad.crs.transform import transformer
from geoquad.errors import OptionError, counted, first_few
from geoquad.geometry.parts import explode
from geoquad.io.raster.file import is_raster
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source
from geoquad.viz.boxes import aspect, extent, longer_side, mainland, meeting
from geoquad.viz.colours import LONGEST_LABEL, OWN, Bins, ColourClasses, Palette, classify
from geoquad.viz.formatting import text
from geoquad.viz.labels import SIDES, SUFFIXES, Labels
from geoquad.viz.sources import names_of, opened, placed
from geoquad.viz.spots import unique_shapes
from geoquad.viz.tracks import Tracks, tracks_of
from geoquad.viz.transfers import changed_hands, is_cleaned

SCALE_HOLDS = 1_500_000  # metres; one scale bar misleads on a wider map

# Keys are labels of any type, and a mapping is invariant in them.
NewNames = Sequence[str] | Mapping[Any, str] | None


@dataclass(frozen=True)
class Scene:
    labels: Labels
    classes: ColourClasses
    crs: CRS | None
    shapes: Geometries  # for each row; None where there is nothing to draw
    sources: list[Layer]
    names: list[str]  # of the sources, for readers
    layers: list[Geometries]  # of the sources
    tracks: Tracks | None  # the first layer, if it was samples of moving objects
    renamed: Mapping[Hashable, str]  # the user's own

    def box(self, whole: bool = False) -> Floats:
        """What to show: the rows, and the layers too unless they would dwarf them.

        A few remote rows count only for the `whole`.
        """
        tiles, shapes = self.labels.subject.tiles, self.shapes
        # Amid its layer, a row is not remote, however far it is from the other rows.
        main = None if whole else mainland(np.concatenate([shapes, *self.layers[: not tiles]]))
        every: Floats | None
        if main is not None and (inside := meeting(shapely.bounds(shapes), main)).any():
            rows, every = extent(shapes[inside]), main
            rows = None if rows is None else np.clip(rows, *np.tile(main.reshape(2, 2), 2))
        else:
            rows, every = extent(shapes), extent(np.concatenate([shapes, *self.layers]))
        if rows is not None and tiles:
            return rows
        if every is None:
            return np.array([0.0, 0, 1, 1])
        dwarfed = rows is not None and 0 < 2 * longer_side(rows) < longer_side(every)
        return rows if rows is not None and dwarfed else every

    def is_alone(self) -> bool:
        """Whether the table is of one layer against itself, and that was given."""
        if len(self.sources) != 1 or self.labels.subject.tiles:
            return False
        count = len(self.sources[0])
        return self.tracks is not None or self.labels.notes.get("features", count) == count

    def is_track(self, side: int) -> bool:
        """Whether a row's feature on that side is a moving object."""
        return self.labels.subject.tracks and (side == 0 or len(self.layers) == 1)

    def travelled(self, row: int, lines: Ints) -> Geometries:
        """The parts of one object's lines between a row's `start` and its `end`."""
        table = self.labels.table
        if self.tracks is None or not {"start", "end"} <= set(table.columns):
            return self.shapes[:0]
        parts = self.tracks.between(lines, table["start"].iloc[row], table["end"].iloc[row])
        parts = placed(parts, self.tracks.layer.crs, self.crs)
        return _together([self.shapes[row : row + 1], parts], self.crs)[1]

    def heights(self) -> Floats:
        """Of a zone's several rows, a map shows the one for which this is highest."""
        return _heights(self.classes if self.classes.amounts else classify(self.labels))

    def uppermost(self) -> Ints:
        """The rows that a map shows."""
        if self.labels.classes() is None:
            return np.flatnonzero(~shapely.is_missing(self.shapes))
        return _uppermost(self.shapes, self.heights())

    def right_classes(self) -> Ints | None:
        """For each right feature its number in `Labels.classes`, or -1 if no row has its class."""
        by, codes = self.labels.by, self.labels.classes()
        if codes is None or len(self.layers) < 2 or not by:
            return None
        if not set(by) <= set(self.sources[1].attribute_names):
            return None
        frame = pd.DataFrame({name: self.sources[1].column(name) for name in by})
        theirs, ours = (x.astype(object).where(x.notna()) for x in (frame, self.labels.table[by]))
        keys = pd.concat([ours, theirs], ignore_index=True)
        groups = keys.groupby(by, dropna=False, sort=False).ngroup().to_numpy()
        numbers = np.full(len(keys), -1)
        np.maximum.at(numbers, groups[: len(ours)], codes)
        return numbers[groups[len(ours) :]]

    def column_name(self, name: Hashable) -> str:
        """A column of the table by the name that it has in its source, or that the user gave it."""
        if name in self.renamed:
            return text(self.renamed[name])
        own = name
        for side, source in enumerate(self.sources if len(self.sources) > 1 else ()):
            if name == SIDES[side]:
                own = f"{self.labels.id_column(side) or 'row'} in {self.names[side]}"
            elif (bare := str(name).removesuffix(SUFFIXES[side])) != name:
                own = f"{bare} in {self.names[side]}" if bare in source.attribute_names else name
        return text(own, 2 * LONGEST_LABEL)

    def legend_title(self) -> str:
        classes = self.classes
        zone = f" ({classes.amounts.zone})" if classes.amounts and classes.amounts.zone else ""
        return self.column_name(classes.column) + zone

    def aspect(self, box: Floats) -> float:
        """How much longer a unit of y is than one of x."""
        return aspect(box, self.crs)

    def is_stretched(self, box: Floats) -> bool:
        """Whether the scale up the map is not that across it, as in some equal-area projections."""
        across, up = self.metres(box), self.metres(box, up=True)
        return bool(across and up and abs(up / (across * self.aspect(box)) - 1) > 0.05)

    def metres(self, box: Floats, up: bool = False) -> float | None:
        """The true length of a unit of x, or y, amid `box`, unless no one number serves it all."""
        if self.crs is None or self.crs.geodetic_crs is None:
            return None if self.crs is None else unit_size(self.crs)
        globe, (x, y) = self.crs.geodetic_crs, (box[:2] + box[2:]) / 2
        step = longer_side(box) / 100
        line = np.array([[x, y], [x, y + step] if up else [x + step, y]])
        ends = np.degrees(transformer(self.crs, globe)(line).T * unit_size(globe))
        geod = self.crs.get_geod()
        length = geod.line_length(*ends) if geod else 0
        return length / step if 0 < 100 * length < SCALE_HOLDS else None

    def without_geometry(self) -> list[str]:
        """A note on the rows that have no place on the map, if there are any."""
        count = int(shapely.is_missing(self.shapes).sum())
        return [f"Not on the map: {counted(count, 'row')} with no geometry."] if count else []


def stage(
    table: gpd.GeoDataFrame,
    sources: Sequence[Source | None],
    column: Hashable,
    crs: CRS | None = None,
    renamed: NewNames = None,
    as_given: bool = False,
    bins: Bins = None,
    palette: Palette = OWN,
) -> Scene:
    """Check what a picture was given, and bring it to `crs`: by default the table's.

    With its source, a table of `clean` shows the ground that changed hands, unless `as_given`.
    """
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
    count = sum(source is not None for source in sources)
    sources = sources[:1] if is_raster(sources[-1]) else sources  # which is not drawn
    given, labels = [source for source in sources if source is not None], Labels(table)
    roles: Sequence[str] = labels.subject.roles
    roles = ["the layer"] if len(given) == 1 and "left" in roles[0] else roles
    behind = [opened(source, role, table.crs) for source, role in zip(given, roles, strict=False)]
    if behind and column is None and not as_given and is_cleaned(table):
        labels = Labels(table := changed_hands(table, behind[0]))
    crs = None if table.crs is None else crs or table.crs
    column = labels.of_raster() if column is None else column
    classes = classify(labels, column, bins, palette)
    if classes.amounts is None and labels.by:
        shown = _uppermost(np.array(table.geometry.array, object), _heights(classify(labels)))
        classes = classify(labels, column, bins, palette, shown)
    renamed = _own_labels(renamed, count, [*table.columns, *classes.labels])
    if raster := labels.notes.get("raster"):
        cells = f"the cells of {text(renamed.get('right', raster), 60)}"
        labels.subject = replace(labels.subject, roles=(labels.subject.roles[0], cells))
    own = {x: text(renamed[x]) for x in classes.labels if x in renamed}
    classes = replace(classes, labels=[own.get(x, x) for x in classes.labels], renamed=own)
    tracks = tracks_of(labels, behind[0]) if labels.subject.tracks and behind else None
    if tracks is not None:
        behind[0] = tracks.layer
    every = [placed(table.geometry.to_numpy(), table.crs, crs)]
    follow = crs is table.crs  # as the analysis did, so that long edges lie along the rows'
    every += [placed(source.geometry.shapely(), source.crs, crs, follow) for source in behind]
    shapes, *layers = _together(every, crs)
    names = names_of(given, roles, renamed)
    return Scene(labels, classes, crs, shapes, behind, names, layers, tracks, renamed)


def _heights(classes: ColourClasses) -> Floats:
    values = classes.amounts.values if classes.amounts else np.zeros(len(classes.codes))
    return np.nan_to_num(values, nan=-np.inf)


def _uppermost(shapes: Geometries, heights: Floats) -> Ints:
    rows = np.flatnonzero(~shapely.is_missing(shapes))
    rows = rows[np.argsort(-heights[rows], kind="stable")]
    return np.sort(rows[unique_shapes(shapes[rows])[0]])


def _own_labels(labels: object, sources: int, known: list[Hashable]) -> dict[Hashable, str]:
    sides = ("left", "right")[:sources]
    if isinstance(labels, tuple | list) and len(labels) == sources:
        labels = dict(zip(sides, labels, strict=True))
    if labels is None:
        return {}
    if not isinstance(labels, Mapping) or not all(isinstance(x, str) for x in labels.values()):
        raise OptionError(
            "labels must be a list with a name for each source given, or a dict of new names for "
            f'"left", "right", columns and classes, not {labels!r}.'
        )
    known = [x for x in dict.fromkeys([*sides, *known]) if x != ""]
    if unknown := [repr(key) for key in labels if key not in known]:
        raise OptionError(
            f"labels has {first_few(unknown)}, which is no source given, column or class. "
            f"Use one of: {first_few(known, 30)}."
        )
    return dict(labels)


def _together(every: list[Geometries], crs: CRS | None) -> list[Geometries]:
    """Move parts by whole turns, so that what lies across the antimeridian is in one piece."""
    if not is_lonlat(crs):
        return every
    turn = 2 * half_turn(crs)
    boxes = [shapely.bounds(explode(shapes)[0]) for shapes in every]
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
            xy[:, 0] += np.repeat(shifts, shapely.get_num_coordinates(explode(shapes)[0]))
            shapes = shapely.set_coordinates(shapes.copy(), xy)
        moved.append(shapes)
    return moved
