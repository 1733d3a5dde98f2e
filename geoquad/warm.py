"""Compile the kernels ahead of their first use, by running small jobs that enter them."""

import tempfile
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from geoquad._jit import always_compile
from geoquad.collision.world import World
from geoquad.errors import OptionError
from geoquad.index.quadtree import QuadTree


def warm_up(only: Literal["collisions"] | None = None) -> None:
    """Compile every kernel now, or load it if an earlier run has, so that no later call waits.

    Parameters
    ----------
    only : "collisions", optional
        Just `World` and `QuadTree`, which is faster and imports no GeoPandas: for a game's loading
        screen.

    Examples
    --------
    >>> warm_up("collisions")
    """
    if only not in (None, "collisions"):
        raise OptionError(f"only must be 'collisions' or None, not {only!r}.")
    always_compile()
    _collisions()
    if only is None:
        _questions()
        _cells()


def _collisions() -> None:
    boxes = np.arange(100.0)[:, None] + [0, 0, 1, 1]
    tree, world = QuadTree(boxes), World()
    tree.move(np.arange(100), boxes + 1)
    tree.move(0, boxes[0])
    tree.query(boxes[0]), tree.nearest(boxes[0]), tree.pairs()
    world.move(world.add(shapely.box(0, 0, 1, 1), boxes[:, :2]), boxes[:, 2:])
    world.step(), world.step(swept=True), world.raycast((0, 0), (1, 1)), world.query((0, 0))


def _questions() -> None:
    import geopandas as gpd

    import geoquad
    from geoquad.engine.overlaps.cuts import frames_around
    from geoquad.geometry.coordinates import coordinates_of
    from geoquad.geometry.edge_index import index_edges

    def layer(shapes: object, crs: int = 32633) -> gpd.GeoDataFrame:
        return (
            gpd.GeoDataFrame(geometry=shapes, crs=32633)
            .translate(5e5, 5e6)
            .to_crs(crs)
            .to_frame("geometry")
        )

    x, y = np.random.default_rng(0).uniform(0, 1000, (2, 20_000))
    points = shapely.points(x, y)
    discs = shapely.buffer(points[:200], 50)
    rings = layer(shapely.difference(discs, shapely.buffer(points[:200], 5)))
    lines, places = layer(shapely.boundary(discs)), layer(points)
    slit = shapely.box(8.9, 1, 9.1, 8)
    samples = places[:40].assign(id=np.arange(40) % 4, time=np.arange(40))
    for other in rings, lines, places:
        geoquad.overlaps(rings, other, touching=True)
        geoquad.sjoin(rings, other)
        geoquad.near(lines[:9], other, k=1)
    for crs in 4326, 3857:
        geoquad.overlaps(layer(discs, crs), layer(shapely.boundary(discs), crs))
        geoquad.near(layer(discs[:9], crs), distance=100)
    geoquad.clean(rings[:40], priority="first", gap_width=0)
    geoquad.clean(layer(shapely.difference(shapely.box([0, 9], 0, [9, 18], 9), slit)))
    zones = geoquad.prepare(rings)
    zones.locate(*rings.get_coordinates().to_numpy().T)
    zones.locate(*rings.total_bounds[:2])
    geoquad.check(rings[:40])
    geoquad.resolve(layer(shapely.force_3d(shapely.box([0, 5], [0, 5], [9, 14], [9, 14]))))
    geoquad.dissolve(rings[:40]), geoquad.flatten(rings[:40])
    geoquad.coverage(rings, rings)
    geoquad.overlaps(lines[:9], lines, tolerance=1)
    geoquad.along(lines[:9], places, distance=9)
    geoquad.buffer(rings[:9], 5)
    geoquad.encounters(samples, id="id", time="time", distance=100)
    geoquad.visits(samples, rings, id="id", time="time")
    with tempfile.TemporaryDirectory() as folder:
        geoquad.write(layer(shapely.box(x, y, x + 2, y + 2)), path := Path(folder, "plots.parquet"))
        geoquad.overlaps(path, arrow=True)
        geoquad.overlaps(layer(discs, 4326), path)
    # No small job enters this.
    index = index_edges(coordinates_of(discs))
    frames_around(index, np.arange(1), index.boxes[:1])


def _cells() -> None:
    """With no zones and no file, since rasterio is optional."""
    from geoquad.geometry.cells import Rings, Runs, add_up, covered_runs

    none, table = np.empty(0, np.int64), np.ones((3, 1))
    rings = Rings(table, none, none, table, table, 1.0, 0.0, 0.0)
    runs = Runs(*covered_runs(rings, none, (0, 0, 1, 1), table, table, 0))
    add_up(runs, table, 1, np.ones(1, np.int32), 2, np.ones(1), (0.0, 0.0), 0)
