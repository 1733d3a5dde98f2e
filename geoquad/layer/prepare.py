"""From sources to layers: one CRS, valid geometry, an index of edges, a quadtree of boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Ints, Mask
from geoquad._threads import Pool, weighted_spans
from geoquad.crs.ellipsoid import project_boxes
from geoquad.crs.identify import half_turn, is_lonlat, unit_size
from geoquad.crs.range import extent_of
from geoquad.errors import CRSError
from geoquad.geometry import antimeridian
from geoquad.geometry.coordinates import vertex_counts
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.measure.rulers import PlaneRuler, Ruler
from geoquad.geometry.repair import Repaired, RepairMethod, concat_repaired, repair, repair_layer
from geoquad.geometry.tolerance import with_margins
from geoquad.index.build import Nodes, build_some
from geoquad.layer.inspect import Conclusion, conclude, inspect, repair_method
from geoquad.layer.move import target_of
from geoquad.layer.source import Given, Source, open_sides
from geoquad.options import Options

# In vertices: the work on a feature as such, and in a batch. The geometries of one stay in the
# cache.
FEATURE_COST, BATCH_COST = 6, 100_000
COSTED = 4096


@dataclass(frozen=True)
class Layer:
    """A source's features by position. See `Repaired` for the arrays."""

    source: Source
    crs: CRS | None
    radians: float | None  # in one unit, if the coordinates are lon/lat
    given: Geometries  # in `crs`, and otherwise as they came
    geometries: Geometries
    main_parts: Geometries
    has_extra_parts: Mask
    invalid: Mask
    edge_index: EdgeIndex
    pool: Pool
    kept: Floats | None = None  # the share of each that is here, if some were cut to a window

    def __len__(self) -> int:
        return len(self.geometries)

    @property
    def dimensions(self) -> np.ndarray:
        """2, 1 or 0 for each feature; -1 for one that is skipped."""
        return self.edge_index.dimensions

    def only(self, features: Ints) -> "Layer":
        """The layer with all other features skipped."""
        dimensions = np.full_like(self.dimensions, -1)
        dimensions[features] = self.dimensions[features]
        return replace(self, edge_index=self.edge_index._replace(dimensions=dimensions))

    def derived(self, geometries: Geometries) -> "Layer":
        """A layer of shapes that were made from this one's."""
        source = Source.of(f"the pieces of {self.source.name}", len(geometries), self.crs)
        return _layer(source, geometries, _repaired(geometries, repair, self.pool), self)

    @property
    def has_single_paths(self) -> bool:
        """Whether no feature has several points, lines or rings."""
        features = self.edge_index.features
        return features is self.edge_index.paths or bool(np.diff(features).max(initial=0) <= 1)

    def projected(self, boxes: Floats) -> Floats:
        """Boxes as the quadtree holds them."""
        return boxes if self.radians is None else project_boxes(boxes, self.radians)

    @property
    def tree(self) -> Nodes:
        """The quadtree of projected boxes, with margins for rounding, whose ids are positions."""
        if "_tree" not in vars(self):  # `cached_property` would let only one thread build at a time
            vars(self)["_tree"] = build_some(
                self.projected(with_margins(self.edge_index.boxes)), self.dimensions >= 0
            )
        return vars(self)["_tree"]


@dataclass(frozen=True)
class Layers:
    """The two sides of a question. With `alone`, they are one layer."""

    left: Layer
    right: Layer
    alone: bool
    ruler: Ruler
    pool: Pool
    description: dict[str, Any]  # of the result, for its `attrs`

    @property
    def crs(self) -> CRS | None:
        return self.left.crs

    @property
    def distinct(self) -> list[Layer]:
        return [self.left] if self.alone else [self.left, self.right]

    def trees(self, *layers: Layer) -> list[Nodes]:
        """Of these layers, or else of the distinct ones, built side by side."""
        wanted = layers or self.distinct
        pool = self.pool.for_one_pass(sum(map(len, wanted)))
        return pool.map(lambda layer: layer.tree, wanted, "indexing")

    def between(self, left: Layer, right: Layer | None = None) -> "Layers":
        """Other layers, or one alone, with the same ruler and threads."""
        return replace(self, left=left, right=left if right is None else right, alone=right is None)

    def in_the_plane(self) -> "Layers":
        """For steps that need no true sizes."""
        return replace(self, ruler=PlaneRuler(1.0))

    def sizes(self, layer: Layer, rows: Ints) -> Floats:
        """The area, length or count of features, measuring each once however often it is asked."""
        if not len(rows) or (not layer.dimensions.any() and len(layer.edge_index.xy) == len(layer)):
            return np.ones(len(rows))
        sizes, wanted = np.diff(layer.edge_index.features).astype(float), np.zeros(len(layer), bool)
        wanted[rows] = True
        which, coordinates = (
            np.flatnonzero(wanted & (layer.dimensions > 0)),
            layer.edge_index.coordinates,
        )
        if len(which):
            tasks = weighted_spans(vertex_counts(coordinates)[which] + FEATURE_COST, BATCH_COST)
            done = self.pool.map(
                lambda x: self.ruler.sizes(coordinates, which[x]), tasks, "measuring"
            )
            measured = np.concatenate(done)
            if np.isnan(measured).any():
                raise CRSError(
                    f"{layer.source.name}: feature {layer.source.named(which[np.isnan(measured)])} "
                    "lies off the map of its CRS, so it has no true size. Check the CRS, or "
                    "measure in the plane."
                )
            sizes[which] = measured
        return sizes[rows]

    def whole_sizes(self, layer: Layer, rows: Ints) -> Floats:
        """`sizes`, with whatever was cut off a feature as lying far from the left source."""
        return self.sizes(layer, rows) / (1 if layer.kept is None else layer.kept[rows])

    def perimeters(self, layer: Layer, rows: Ints) -> Floats:
        if not len(rows):
            return np.empty(0)
        which, places = np.unique(rows, return_inverse=True)
        lengths = partial(self.ruler.lengths, layer.edge_index.coordinates)
        return self.pool.rowwise(lengths, which, label="measuring")[places]


def prepare(left: Given, right: Given | None, options: Options) -> Layers:
    """Open, check and repair one source or two, in the CRS of the first."""
    return layers_of(open_sides(left, right, options), right is None, options)


def layers_of(
    sides: Sequence[Source], alone: bool, options: Options, conclusion: Conclusion | None = None
) -> Layers:
    """`prepare`, for sources that are open. A tile of them comes with the whole's `conclusion`."""
    sources, crs, pool = sides[: 1 if alone else 2], sides[0].crs, options.pool
    targets = [target_of(one.crs, crs, partial(_extent, sources[0]), options) for one in sources]
    costs = [_costs(source.geometries) for source in sources]
    total = sum(each.sum() for each in costs)
    pool, passing = pool.for_work(total), pool.for_one_pass(total)
    # The sources share one queue, so that a slow repair in one holds up no thread.
    tasks = [
        (source, rows, side, targets[side], options)
        for side, source in enumerate(sources)
        for rows in _batches(costs[side], len(source.geometries))
    ]
    done = passing.map(lambda task: inspect(*task), tasks, "checking")
    if conclusion is None:
        extent = extent_of(np.array([batch.extent for batch in done]))
        findings = (finding for batch in done for finding in batch.findings)
        conclusion = conclude(findings, extent, [one.name for one in sources], crs, options)
    on_globe = is_lonlat(crs) and not options.question.as_geopandas
    setting = _Setting(crs, unit_size(crs) if on_globe else None, pool)

    def finish(side: int) -> Layer:
        own = [batch for batch, task in zip(done, tasks, strict=True) if task[2] == side]
        given = sources[side].geometries
        if targets[side].moves:
            given = np.concatenate([batch.given for batch in own])
        one = concat_repaired([batch.repaired for batch in own], given)
        if conclusion.fold:
            folded = antimeridian.wrap(one.geometries[:], one.boxes, half_turn(crs))
            one = _repaired(folded, repair_method(options), pool)._replace(invalid=one.invalid)
        if options.question.least_dimensions:
            one = one._replace(
                geometries=one.main_parts, has_extra_parts=np.zeros(len(given), bool)
            )
        kept = sources[side].kept
        if targets[side].moves:
            kept = np.concatenate([batch.kept for batch in own if batch.kept is not None])
        layer = _layer(sources[side], given, one, setting)
        return layer if kept is None or (kept == 1).all() else replace(layer, kept=kept)

    layers = passing.map(finish, range(len(sources)), "indexing")
    right = replace(layers[-1], source=sides[1])
    return Layers(layers[0], right, alone, conclusion.ruler, pool, conclusion.description)


def _extent(source: Source) -> Floats:
    return extent_of(shapely.bounds(source.geometries))


def _costs(geometries: Geometries) -> Floats:
    """The work in each of at most COSTED equal stretches of features, by the first of each."""
    stride = -(-len(geometries) // COSTED) or 1
    return stride * (FEATURE_COST + shapely.get_num_coordinates(geometries[::stride]).astype(float))


def _batches(costs: Floats, length: int) -> list[slice]:
    stride = -(-length // COSTED) or 1
    batches = weighted_spans(costs, BATCH_COST)
    return [slice(stride * x.start, min(stride * x.stop, length)) for x in batches]


class _Setting(NamedTuple):
    crs: CRS | None
    radians: float | None
    pool: Pool


def _repaired(geometries: Geometries, method: RepairMethod, pool: Pool) -> Repaired:
    batches = [geometries[rows] for rows in _batches(_costs(geometries), len(geometries))]
    done = pool.map(partial(repair_layer, repair_method=method), batches, "checking")
    return concat_repaired(done, geometries)


def _layer(source: Source, given: Geometries, one: Repaired, like: Layer | _Setting) -> Layer:
    arrays = given, one.geometries, one.main_parts, one.has_extra_parts, one.invalid
    index = index_edges(one.coordinates, one.boxes)
    return Layer(source, like.crs, like.radians, *arrays, index, like.pool)
