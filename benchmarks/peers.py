"""The overlap table as each peer's users would compute it.

The job, from GeoDataFrames in memory: repair invalid polygons, find each pair whose interiors meet
(once, for a layer against itself), build its overlap geometry and take its area. The peers get the
easier task, a planar area and no shares. Each returns its overlaps' areas.
"""

from collections.abc import Callable

import geopandas as gpd
import numpy as np
import shapely

Frame = gpd.GeoDataFrame
Result = np.ndarray
MEMORY_LIMIT = "3GB"  # for the two query engines


def _is_points(frame: Frame) -> bool:
    return bool(frame.geometry.iloc[0].geom_type == "Point")


def numbered(frame: Frame, column: str) -> Frame:
    geometry = frame.geometry.to_numpy().copy()
    if not _is_points(frame):
        bad = ~shapely.is_valid(geometry)
        geometry[bad] = shapely.make_valid(geometry[bad], method="structure", keep_collapsed=False)
    return Frame({column: np.arange(len(frame))}, geometry=geometry, crs=frame.crs)


def _both(left: Frame, right: Frame | None) -> tuple[Frame, Frame]:
    a = numbered(left, "i")
    return a, a.rename(columns={"i": "j"}) if right is None else numbered(right, "j")


def geopandas(left: Frame, right: Frame | None) -> Result:
    a, b = _both(left, right)
    if _is_points(a):
        return np.zeros(len(a.sjoin(b, predicate="intersects")))
    table = a.overlay(b, how="intersection", keep_geom_type=True, make_valid=False)
    if right is None:
        table = table[table.i < table.j]
    return shapely.area(table.geometry.to_numpy())


def strtree(left: Frame, right: Frame | None) -> Result:
    """What an expert writes with Shapely alone."""
    a, b = (frame.geometry.to_numpy() for frame in _both(left, right))
    j, i = shapely.STRtree(a).query(b, predicate="intersects")
    if _is_points(left):
        return np.zeros(len(i))
    if right is None:
        i, j = i[i < j], j[i < j]
    area = shapely.area(shapely.intersection(a[i], b[j]))
    return area[area > 0]


def _sql(left: Frame, right: Frame | None) -> str:
    join = "FROM a JOIN b ON ST_Intersects(a.geometry, b.geometry)"
    if _is_points(left):
        return f"SELECT i, j, 0.0 AS area {join}"
    # Written as `i < j`, the filter makes DuckDB plan a range join instead of its spatial join.
    once = "WHERE i - j < 0" if right is None else ""
    pieces = f"SELECT i, j, ST_Intersection(a.geometry, b.geometry) AS piece {join} {once}"
    return f"SELECT * FROM (SELECT *, ST_Area(piece) AS area FROM ({pieces})) WHERE area > 0"


def sedonadb(left: Frame, right: Frame | None) -> Result:
    import sedonadb

    engine = sedonadb.connect()
    engine.options.memory_limit = MEMORY_LIMIT.lower()
    for name, frame in zip("ab", _both(left, right), strict=True):
        engine.create_data_frame(frame).to_memtable().to_view(name)
    table = engine.sql(_sql(left, right)).to_arrow_table()
    return table["area"].to_numpy()


def duckdb(left: Frame, right: Frame | None) -> Result:
    import duckdb

    engine = duckdb.connect(config={"memory_limit": MEMORY_LIMIT})
    engine.load_extension("spatial")
    for name, key, frame in zip("ab", "ij", _both(left, right), strict=True):
        engine.register("wkb", frame.to_wkb())
        columns = f"{key}, ST_GeomFromWKB(geometry) geometry"
        engine.sql(f"CREATE TABLE {name} AS SELECT {columns} FROM wkb")
    table = engine.sql(_sql(left, right)).to_arrow_table()
    return np.asarray(table["area"].cast("float64"))


PEERS: dict[str, Callable[[Frame, Frame | None], Result]] = {
    peer.__name__: peer for peer in (geopandas, strtree, sedonadb, duckdb)
}
