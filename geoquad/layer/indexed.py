"""A layer's features as the engine takes them: valid, in one CRS, and indexed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pyproj import CRS

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask
from geoquad._cache import Cache
from geoquad._threads import Pool
from geoquad.crs.ellipsoid import project_boxes
from geoquad.crs.range import extent_of
from geoquad.errors import GeometryError
from geoquad.geometry.column import GeometryColumn
from geoquad.geometry.coordinates import Coordinates, vertex_counts
from geoquad.geometry.edge_index import EdgeIndex, index_edges
from geoquad.geometry.repair import Repaired, RepairMethod, repair, repair_column
from geoquad.geometry.tolerance import with_margins
from geoquad.index.build import Nodes, build_some
from geoquad.layer.report import Fault

if TYPE_CHECKING:
    from geoquad.layer.layer import Layer


@dataclass(frozen=True, eq=False)
class IndexedLayer:
    """Features by position. See `Repaired` for the columns."""

    source: Layer
    crs: CRS | None
    radians: float | None  # in one unit, if the coordinates are lon/lat on the globe
    given: GeometryColumn  # in `crs`, and otherwise as they came
    geometries: GeometryColumn
    main_parts: GeometryColumn
    has_extra_parts: Mask
    invalid: Mask
    dimensions: Codes  # 2, 1 or 0 for each feature; -1 for one that is skipped
    boxes: Floats  # of `geometries`
    pool: Pool
    cache: Cache  # for what depends only on the main parts and the dimensions
    retained: Floats | None = None  # the share of each that is here, if some were cut to a window
    faults: Mapping[str, Fault] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.dimensions)

    @property
    def coordinates(self) -> Coordinates:
        return self.main_parts.parse().coordinates._replace(dimensions=self.dimensions)

    @property
    def extent(self) -> Floats:
        return self.cache.get("extent", lambda: extent_of(self.boxes))

    @property
    def edge_index(self) -> EdgeIndex:
        return self.cache.get("edges", lambda: index_edges(self.coordinates, self.boxes))

    def projected(self, boxes: Floats) -> Floats:
        """Boxes as the quadtree holds them."""
        return boxes if self.radians is None else project_boxes(boxes, self.radians)

    @property
    def tree(self) -> Nodes:
        """The quadtree of projected boxes, with margins for rounding, whose ids are positions."""
        return self.unprojected_tree if self.radians is None else self._tree(self.projected)

    @property
    def unprojected_tree(self) -> Nodes:
        return self._tree(None)

    def _tree(self, project: Callable[[Floats], Floats] | None) -> Nodes:
        def build() -> Nodes:
            boxes = with_margins(self.boxes)
            return build_some(project(boxes) if project else boxes, self.dimensions >= 0)

        return self.cache.get(("tree", project and self.radians), build)

    @property
    def kinds(self) -> frozenset[int]:
        """The dimensions that some feature has."""
        dimensions = self.dimensions
        return self.cache.get("kinds", lambda: frozenset(k for k in range(3) if k in dimensions))

    @property
    def has_single_paths(self) -> bool:
        """Whether no feature has several points, lines or rings."""
        features = self.coordinates.features
        return self.cache.get("single", lambda: bool(np.diff(features).max(initial=0) <= 1))

    @property
    def most_vertices(self) -> int:
        """Of any one feature."""
        return self.cache.get("most", lambda: int(vertex_counts(self.coordinates).max(initial=0)))

    def only(self, features: Ints) -> IndexedLayer:
        """The layer with all other features skipped."""
        if len(features) == len(self) and (features == np.arange(len(self))).all():
            return self
        dimensions, cache = np.full_like(self.dimensions, -1), Cache()
        dimensions[features] = self.dimensions[features]
        cache.get("edges", lambda: self.edge_index._replace(dimensions=dimensions))
        return replace(self, dimensions=dimensions, cache=cache)

    def of_dimension(self, dimension: int) -> IndexedLayer:
        """The layer with only its points, its lines or its polygons."""
        is_plain = self.kinds <= {dimension}
        return self if is_plain else self.only(np.flatnonzero(self.dimensions == dimension))

    def check_are_lines(self, asker: str, cure: str) -> None:
        """A line of no length, which was repaired to a point, may pass."""
        wrong = np.flatnonzero((self.dimensions == 2) | ((self.dimensions == 0) & ~self.invalid))
        if len(wrong):
            kind = self.geometries.shapely(wrong[:1])[0].geom_type
            raise GeometryError(
                f"{self.source.name}: {asker} needs lines, but feature "
                f"{self.source.named(wrong[:1])} is a {kind}. {cure}"
            )

    def without_extra_parts(self) -> IndexedLayer:
        none = np.zeros(len(self), bool)
        return replace(self, geometries=self.main_parts, has_extra_parts=none)

    def with_geometry(self, given: GeometryColumn, valid: Repaired) -> IndexedLayer:
        return replace(
            self,
            given=given,
            geometries=valid.geometries,
            main_parts=valid.main_parts,
            has_extra_parts=valid.has_extra_parts,
            invalid=valid.invalid,
            dimensions=valid.dimensions,
            boxes=valid.geometries.boxes,
            cache=valid.main_parts.cache,
        )

    def derived(self, shapes: Geometries | Coordinates | GeometryColumn) -> IndexedLayer:
        """A layer of shapes that were made from this one's."""
        if isinstance(shapes, Coordinates):
            shapes = GeometryColumn.from_coordinates(shapes)
        elif not isinstance(shapes, GeometryColumn):
            shapes = GeometryColumn.from_shapely(shapes)
        name, rows = f"the pieces of {self.source.name}", pd.RangeIndex(len(shapes))
        layer = self.with_geometry(shapes, repair_column(shapes, repair, self.pool))
        source = type(self.source)(name, shapes, self.crs, rows)
        return replace(layer, source=source, retained=None, faults={})

    def replaced(
        self, rows: Ints, shapes: Geometries, method: RepairMethod = repair
    ) -> IndexedLayer:
        """With other shapes in some rows. Only those are checked."""
        given = self.geometries.replaced(rows, GeometryColumn.from_shapely(shapes))
        return self.with_geometry(given, repair_column(given, method, self.pool))
