"""Geometries with other vertices, Z and M included.

Shapely's constructors take no M, and its `set_coordinates` loses both Z and M of a geometry that
has M. So such geometries, and those that gain vertices, are rewritten as WKB.

Vertices are `(n, 4)` arrays of x, y, Z and M, with NaN for an ordinate that a geometry lacks, in
the order of `shapely.get_coordinates`. A path is a ring, a line or a point.
"""

import numpy as np
import pyarrow as pa
import shapely

from geoquad._arrays import Codes, Floats, Geometries, Ints, Mask, marked, offsets
from geoquad.geometry.column import GeometryColumn


class Drawing:
    """A column's vertices, to be put back changed. If none has Z or M, they are x and y."""

    def __init__(self, column: GeometryColumn, as_wkb: bool = False) -> None:
        self._column = column
        self._wkb: pa.LargeBinaryArray | None = None
        deep = column.is_shapely and column.has_z_or_m.any()
        if as_wkb or not column.is_shapely or (deep and shapely.has_m(column.shapely()).any()):
            self.vertices, self.features = self._read_wkb()
        else:
            given = column.shapely()
            self.vertices = shapely.get_coordinates(given, include_z=deep, include_m=deep)
            self.features = offsets(shapely.get_num_coordinates(given))

    def _read_wkb(self) -> tuple[Floats, Ints]:
        from geoquad.geometry import wkb

        self._wkb = self._column.wkb()
        vertices, self._paths, features = wkb.read_vertices(self._wkb)
        return vertices, features

    @property
    def paths(self) -> Ints:
        """Where each starts. Shapely would tell that only by copying every ring."""
        if self._wkb is None:
            self._read_wkb()
        return self._paths

    def holding(self, vertices: Ints) -> Mask:
        """Which features have some of these vertices."""
        owner = np.searchsorted(self.features, vertices, side="right") - 1
        return marked(owner, len(self._column))

    def redrawn(
        self, vertices: Floats, paths: Ints | None = None, extras: Codes | None = None
    ) -> GeometryColumn:
        """For other Z and M (see `wkb`), the drawing must be made `as_wkb`."""
        if self._wkb is None:
            given = self._column.shapely().copy()
            return GeometryColumn.from_shapely(shapely.set_coordinates(given, vertices[:, :3]))
        from geoquad.geometry import wkb
        from geoquad.geometry.stores import WkbStore

        new = wkb.replace_vertices(
            self._wkb, vertices, self.paths if paths is None else paths, extras
        )
        return GeometryColumn([WkbStore(new)])


def vertices_of(geometries: Geometries) -> Floats:
    return np.asarray(shapely.get_coordinates(geometries, include_z=True, include_m=True))


def with_vertices(geometries: Geometries, vertices: Floats) -> Geometries:
    """Copies, with as many vertices as before."""
    return Drawing(GeometryColumn.from_shapely(geometries)).redrawn(vertices).shapely()


def with_extras(geometries: Geometries, vertices: Floats, like: Geometries) -> Geometries:
    """The same, with the Z and M that some other geometries have."""
    extras = (shapely.has_z(like) + 2 * shapely.has_m(like)).astype(np.int8)
    if not extras.any():
        return with_vertices(shapely.force_2d(geometries), vertices)
    drawing = Drawing(GeometryColumn.from_shapely(geometries), as_wkb=True)
    return drawing.redrawn(vertices, extras=extras).shapely()
