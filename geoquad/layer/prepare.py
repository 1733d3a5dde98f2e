"""From sources to layers: one CRS, valid geometry, an index of edges, a quadtree of boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import geopandas as gpd
import numpy as np
from geopandas.array import GeometryArray
from pyproj import CRS

from geoquad import crs as crs_
from geoquad._arrays import Floats, Geometries, Ints, Mask
from geoquad._threads import Pool
from geoquad.errors import CRSError, counted, warn
from geoquad.geometry import antimeridian
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.measure.rulers import Ruler
from geoquad.geometry.repair import Repaired, RepairMethod, concat_repaired, repair, repair_layer
from geoquad.index.build import Nodes, build_some
from geoquad.layer import limits
from geoquad.layer.invalid import report_invalid, tally
from geoquad.layer.reproject import reproject
from geoquad.layer.ruler import choose_ruler
from geoquad.layer.source import Given, Source, as_sides, open_sources
from geoquad.options import Options


@dataclass(frozen=True)
class Layer:
    """A source's features by position. See `Repaired` for the arrays."""

    source: Source
    crs: CRS | None
    radians: float | None  # in one unit, if the coordinates are lon/lat
    geometries: Geometries
    main_parts: Geometries
    has_extra_parts: Mask
    invalid: Mask
    edge_index: EdgeIndex
    pool: Pool

    def __len__(self) -> int:
        return len(self.geometries)

    @property
    def dimensions(self) -> np.ndarray:
        """2, 1 or 0 for each feature; -1 for one that is skipped."""
        return self.edge_index.dimensions

    @cached_property
    def tree(self) -> Nodes:
        """The quadtree of projected boxes, whose ids are positions."""
        boxes = self.edge_index.boxes
        if self.radians is not None:
            project = partial(crs_.project_boxes, radians=self.radians)
            boxes = self.pool.rowwise(project, boxes, label="indexing")
        return build_some(boxes, self.dimensions >= 0)


@dataclass(frozen=True)
class Layers:
    """The two sides of a question. With `alone`, they are one layer."""

    left: Layer
    right: Layer
    alone: bool
    ruler: Ruler
    pool: Pool

    @property
    def crs(self) -> CRS | None:
        return self.left.crs

    @property
    def distinct(self) -> list[Layer]:
        return [self.left] if self.alone else [self.left, self.right]

    def between(self, left: Layer, right: Layer | None = None) -> "Layers":
        """Other layers, or one alone, with the same ruler and threads."""
        return replace(self, left=left, right=left if right is None else right, alone=right is None)

    def sizes(self, layer: Layer, rows: Ints) -> Floats:
        """The area, length or count of features, measuring each once however often it is asked."""
        if not layer.dimensions.any() and len(layer.edge_index.xy) == len(layer):
            return np.ones(len(rows))
        sizes, wanted = np.diff(layer.edge_index.features).astype(float), np.zeros(len(layer), bool)
        wanted[rows] = True
        which, coordinates = (
            np.flatnonzero(wanted & (layer.dimensions > 0)),
            layer.edge_index.coordinates,
        )
        if len(which):
            measured = self.pool.rowwise(
                lambda some: self.ruler.sizes(coordinates, some), which, label="measuring"
            )
            if np.isnan(measured).any():
                raise CRSError(
                    f"{layer.source.name}: feature {layer.source.named(which[np.isnan(measured)])} "
                    "lies off the map of its CRS, so it has no true size. Check the CRS, or "
                    "measure in the plane."
                )
            sizes[which] = measured
        return sizes[rows]

    def perimeters(self, layer: Layer, rows: Ints) -> Floats:
        if not len(rows):
            return np.empty(0)
        return self.pool.rowwise(
            partial(self.ruler.lengths, layer.edge_index.coordinates), rows, label="measuring"
        )


def prepare(
    left: Given, right: Given | None, options: Options, roles: Sequence[str] = ("left", "right")
) -> Layers:
    """Open, check and repair one source or two, in the CRS of the first."""
    given = [left] if right is None else [left, right]
    sides = as_sides(open_sources(given, options, roles), options)
    return layers_of(sides, right is None, options)


def layers_of(
    sides: tuple[Source, Source], alone: bool, options: Options, report: bool = True
) -> Layers:
    """`prepare`, for sources that are already open. Without `report`, repairs are silent."""
    sources, crs, pool = sides[: 1 if alone else 2], sides[0].crs, options.pool
    foreign = [crs is not None and not crs_.same(source.crs, crs) for source in sources]
    given = [
        reproject(source, crs, pool) if crs is not None and moves else source.geometries
        for source, moves in zip(sources, foreign, strict=True)
    ]
    repair_method = repair if options.invalid == "repair" else None
    repaired_layers = _clean(given, pool, repair_method)
    extents = np.array([limits.extent(one.boxes) for one in repaired_layers])
    for source, one, around, moved in zip(sources, repaired_layers, extents, foreign, strict=True):
        limits.check_finite(source, one.not_finite)
        if not moved:
            limits.check_lonlat(source, one.boxes, around)
    extent = limits.extent(extents)
    ruler = choose_ruler(crs, extent, options.measure, sources[0].name, options.distances)
    if report:
        tallies = [
            (source.name, [tally(source, geometries, one, options.invalid)])
            for source, geometries, one in zip(sources, given, repaired_layers, strict=True)
        ]
        report_invalid(tallies, options.invalid)

    if crs is not None and crs.is_geographic:
        half = crs_.half_turn(crs)
        if extent[2] - extent[0] > half:
            _report_long_edges(sources, repaired_layers, half)
        if not antimeridian.is_one_sheet(extent[0], extent[2], half):
            repaired_layers = _folded(repaired_layers, half, pool, repair_method)
    layers = _layers(sources, repaired_layers, crs, pool)
    return Layers(layers[0], replace(layers[-1], source=sides[1]), alone, ruler, pool)


def part_of(
    sides: tuple[Source, Source], alone: bool, options: Options, ruler: Ruler, fold: bool
) -> Layers:
    """`layers_of`, for some rows of sources that were checked, and brought to one CRS, as a whole.

    The ruler, and whether to fold longitudes, go by all the rows, so they are given.
    """
    sources, crs, pool = sides[: 1 if alone else 2], sides[0].crs, options.pool
    repair_method = repair if options.invalid == "repair" else None
    repaired_layers = _clean([source.geometries for source in sources], pool, repair_method)
    if fold and crs is not None:
        repaired_layers = _folded(repaired_layers, crs_.half_turn(crs), pool, repair_method)
    layers = _layers(sources, repaired_layers, crs, pool)
    return Layers(layers[0], replace(layers[-1], source=sides[1]), alone, ruler, pool)


def _folded(
    repaired_layers: Sequence[Repaired], half: float, pool: Pool, repair_method: RepairMethod
) -> list[Repaired]:
    folded = [antimeridian.fold(one.geometries, one.boxes, half) for one in repaired_layers]
    redone = zip(_clean(folded, pool, repair_method), repaired_layers, strict=True)
    return [new._replace(invalid=old.invalid) for new, old in redone]


def derived(geometries: Geometries, origin: Layer, pool: Pool) -> Layer:
    """A layer of shapes that were made from those of `origin`, in its CRS."""
    frame = gpd.GeoDataFrame(geometry=GeometryArray(geometries))
    source = Source(f"the pieces of {origin.source.name}", frame, origin.crs, states_crs=True)
    return replace(
        as_drawn([source], [geometries], pool, repair)[0],
        crs=origin.crs,
        radians=origin.radians,
    )


def as_drawn(
    sources: Sequence[Source], given: Sequence[Geometries], pool: Pool, repair_method: RepairMethod
) -> list[Layer]:
    """Layers whose coordinates are taken as plain numbers, with no CRS and no warnings."""
    repaired_layers = _clean(given, pool, repair_method)
    for source, one in zip(sources, repaired_layers, strict=True):
        limits.check_finite(source, one.not_finite)
    return _layers(sources, repaired_layers, None, pool)


def _layers(
    sources: Sequence[Source], repaired_layers: Sequence[Repaired], crs: CRS | None, pool: Pool
) -> list[Layer]:
    radians = crs_.unit(crs) if crs_.is_lonlat(crs) else None

    def finish(k: int) -> Layer:
        one = repaired_layers[k]
        shapes = index_edges(one.coordinates, one.boxes)
        return Layer(
            sources[k],
            crs,
            radians,
            one.geometries,
            one.main_parts,
            one.has_extra_parts,
            one.invalid,
            shapes,
            pool,
        )

    return pool.map(finish, range(len(sources)), "indexing")


def _clean(given: Sequence[Geometries], pool: Pool, repair_method: RepairMethod) -> list[Repaired]:
    """All sources share one queue, so that a slow repair in one holds up no thread."""
    tasks = [(k, one[rows]) for k, one in enumerate(given) for rows in pool.shares(len(one))]
    done = pool.map(
        lambda task: repair_layer(task[1], repair_method=repair_method), tasks, "checking"
    )
    return [
        concat_repaired(
            [piece for piece, task in zip(done, tasks, strict=True) if task[0] == k], given[k]
        )
        for k in range(len(given))
    ]


def _report_long_edges(
    sources: Sequence[Source], repaired_layers: Sequence[Repaired], half: float
) -> None:
    for source, one in zip(sources, repaired_layers, strict=True):
        rows = antimeridian.with_long_edges(one.geometries, one.boxes, half)
        if len(rows):
            warn(
                f"{source.name}: an edge over 180° wide is taken as drawn, the long way round, in "
                f"{counted(len(rows), 'feature')} ({source.named(rows)}). To cross the "
                "antimeridian, write longitudes past 180, or split the feature there."
            )
