"""A report's shapes: as many as fit, and then as finely as fits."""

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import orjson
import shapely
from pyproj import CRS

from geoquad import io
from geoquad._arrays import Floats, Geometries, Ints
from geoquad.errors import CRSError, GeoquadError, GeoquadWarning
from geoquad.viz.report import packing
from geoquad.viz.report.packing import PageData
from geoquad.viz.sources import placed
from geoquad.viz.spots import spots, unique_shapes

LEVELS = (20, 16, 12, 11, 10, 9, 8)  # bits of a shape's size to which its vertices are kept
SAMPLE = 30_000  # vertices, from which the bytes of all are guessed
ROW_SHARE = 2  # where not all can be kept, the rows get this many times a source's bytes


class ShapeStore:
    """The rows' shapes and the sources', each held once however often it is used."""

    def __init__(
        self, groups: list[Geometries], orders: list[Ints], origin: Floats, scale: Floats
    ) -> None:
        """The first group is the rows. `orders` has each group's shapes, the most needed first."""
        every = np.concatenate(groups)
        firsts, numbers = unique_shapes(every)
        self._shapes, self._pack = (
            every[firsts],
            partial(packing.quantized_shapes, origin=origin, scale=scale),
        )
        self._vertices = shapely.get_num_coordinates(self._shapes)
        self.members = np.split(numbers, np.cumsum([*map(len, groups)])[:-1])
        # The groups take turns, vertex by vertex, so that one that needs little gets it all.
        turns = np.full(len(firsts), np.inf)
        for group, (members, order) in enumerate(zip(self.members, orders, strict=True)):
            wanted = members[order][np.sort(np.unique(members[order], return_index=True)[1])]
            spent = np.cumsum(self._vertices[wanted]) / (1 if group else ROW_SHARE)
            turns[wanted] = np.minimum(turns[wanted], spent)
        self._order = np.argsort(turns, kind="stable")

    def needs(self, bits: int) -> float:
        """About how many bytes they take."""
        return _guess(self._shapes, partial(self._pack, bits=bits))

    def fitted(self, budget: int) -> tuple[PageData, int, np.ndarray]:
        """The packed shapes, their bits, and which were kept. A row that was not becomes a dot."""
        keep = np.ones(len(self._shapes), bool)
        for bits in LEVELS:
            if (needed := self.needs(bits)) <= budget:
                packed = self._pack(self._shapes, bits=bits)
                if (needed := packing.weight(packed)) <= budget:
                    return packed, bits, keep
        rows, dots = np.unique(self.members[0]), np.full(len(keep), None)
        centres = spots(self._shapes[rows])[0]
        dots[rows] = np.where(np.isnan(centres[:, 0]), None, shapely.points(np.nan_to_num(centres)))
        vertices, count = np.cumsum(self._vertices[self._order]), len(keep)
        while True:
            count = int(
                np.searchsorted(vertices, vertices[count - 1] * 0.95 * max(budget, 0) / needed)
            )
            keep[self._order[count:]] = False
            packed = self._pack(np.where(keep, self._shapes, dots), bits=bits)
            if (needed := packing.weight(packed)) <= budget or not count:
                return packed, bits, keep | (self._vertices == 0)


def full_geojson(
    shapes: Geometries, crs: CRS | None, budget: int, notes: list[str]
) -> PageData | None:
    """The rows' own geometries as GeoJSON, for a download, if they fit the budget."""
    firsts, numbers = unique_shapes(shapes)
    pack, why = partial(_as_geojson, crs=crs), "The exact shapes do not fit in this page"
    try:
        if _guess(shapes[firsts], pack) <= budget:
            packed: PageData = {"texts": pack(shapes[firsts]), "rows": packing.integers(numbers)}
            if packing.weight(packed) <= budget:
                return packed
    except CRSError:
        why = "The shapes cannot be given in longitude and latitude"
    except (GeoquadError, OSError):
        why = "The shapes could not be written out"
    notes.append(f"{why}, so there is no GeoJSON to download.")
    return None


def _as_geojson(shapes: Geometries, crs: CRS | None) -> str:
    """By way of a file, so that they are what `write` gives: in lon/lat, and cut at 180°."""
    shapes = shapely.orient_polygons(placed(shapes, crs, crs))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", GeoquadWarning)  # of a file that may never be saved
        io.write(gpd.GeoSeries(shapes, crs=crs), path := Path(folder, "shapes.geojsonl"))
        features = map(orjson.loads, path.read_bytes().splitlines())
    return packing.texts([orjson.dumps(each["geometry"]).decode() for each in features])


def _guess(shapes: Geometries, pack: Callable[[Geometries], object]) -> float:
    """The bytes that all would take, by a sample."""
    vertices = shapely.get_num_coordinates(shapes)
    step = max(min(vertices.sum() // SAMPLE, len(shapes) // 200), 1)
    return float(
        packing.weight(pack(shapes[::step])) * vertices.sum() / max(vertices[::step].sum(), 1)
    )
