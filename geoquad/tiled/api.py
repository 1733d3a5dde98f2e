"""The two public calls."""

import os
from typing import Any, Literal, Unpack

from geoquad.analysis.coverage import gather_coverage
from geoquad.analysis.overlaps import gather_overlaps
from geoquad.errors import OptionError
from geoquad.layer.open import Source
from geoquad.options import Columns, Distance, Names, Shared, SourceKeywords, flag, positive_integer
from geoquad.tiled.coverage import TILING as COVERAGE
from geoquad.tiled.overlaps import TILING as OVERLAPS
from geoquad.tiled.run import Running, run


def overlaps(
    left: Source,
    right: Source | None = None,
    *,
    output: str | os.PathLike[str],
    client: Any = None,
    workers: int | None = None,
    memory_limit: str | int | None = None,
    tile_size: int | None = None,
    overwrite: bool = False,
    id: Names = None,
    columns: Columns = None,
    min_area: float = 0,
    min_width: Distance = 0,
    touching: bool = False,
    keep: Literal["all", "largest"] = "all",
    geometry: bool = True,
    **shared: Unpack[SourceKeywords],
) -> dict[str, Any]:
    """Write the rows of `geoquad.overlaps` to GeoParquet, in any order, a tile at a time.

    A run that was stopped takes up its finished tiles when it is called again. In a script, call
    this under ``if __name__ == "__main__":``, since local workers import the script.

    Parameters
    ----------
    left, right : path, GeoDataFrame or GeoSeries
        As in `geoquad.overlaps`. A path may also be a folder of GeoParquet files.
    output : str or path
        A ``.parquet`` file, which appears only when whole. Scratch files go beside it, where all
        workers must be able to reach them.
    client : distributed.Client or str, optional
        A cluster, or its scheduler's address. By default one is started on this machine.
    workers : int, optional
        How many local workers to start. By default one for each core, as far as memory allows.
    memory_limit : str or int, optional
        For each local worker, such as ``"1GB"``. By default an equal share of the machine's.
    tile_size : int, optional
        About the most features in a tile. By default tiles are sized by the workers' memory.
    overwrite : bool
        Replace the output if it exists.
    id, columns, min_area, min_width, touching, keep, geometry, measure, crs, invalid, progress
        As in `geoquad.overlaps`; so are `layer` and `encoding`.
    threads : int, optional
        For each tile. By default 1, as the workers already fill the cores.

    Returns
    -------
    dict
        What ``attrs["geoquad"]`` holds after `geoquad.overlaps`, and the count of `tiles`.

    Examples
    --------
    >>> import geopandas, geoquad, shapely
    >>> plots = geopandas.GeoSeries([shapely.box(0, 0, 2, 2), shapely.box(1, 0, 5, 2)])
    >>> path = getfixture("tmp_path") / "overlaps.parquet"
    >>> geoquad.tiled.overlaps(plots, output=path, workers=1)["rows"]
    1
    >>> geopandas.read_parquet(path).overlap_area.tolist()
    [2.0]
    """
    options = gather_overlaps(
        Shared(**shared), id, columns, geometry, touching, min_area, min_width, keep
    )
    how = _running(output, overwrite, client, workers, memory_limit, tile_size, shared)
    return run([left] if right is None else [left, right], OVERLAPS, options, how)


def coverage(
    zones: Source,
    cover: Source,
    *,
    output: str | os.PathLike[str],
    client: Any = None,
    workers: int | None = None,
    memory_limit: str | int | None = None,
    tile_size: int | None = None,
    overwrite: bool = False,
    by: str | None = None,
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[SourceKeywords],
) -> dict[str, Any]:
    """Write the rows of `geoquad.coverage` to GeoParquet, in any order, a tile at a time.

    The file keeps the zones' index, which for a file is the row number, so ``sort_index()`` on
    what `geopandas.read_parquet` gives restores their order.

    Parameters
    ----------
    zones, cover, by, id, columns, geometry
        As in `geoquad.coverage`. A path may also be a folder of GeoParquet files.
    output, client, workers, memory_limit, tile_size, overwrite
        As in `geoquad.tiled.overlaps`; so are the other options.

    Returns
    -------
    dict
        What ``attrs["geoquad"]`` holds after `geoquad.coverage`, and the count of `tiles`.

    Examples
    --------
    >>> import geopandas, geoquad, shapely
    >>> parcels = geopandas.GeoSeries([shapely.box(0, 0, 4, 1)])
    >>> floods = geopandas.GeoSeries([shapely.box(0, 0, 2, 1), shapely.box(1, 0, 3, 1)])
    >>> path = getfixture("tmp_path") / "coverage.parquet"
    >>> _ = geoquad.tiled.coverage(parcels, floods, output=path, workers=1)
    >>> geopandas.read_parquet(path).covered_share.tolist()
    [0.75]
    """
    options = gather_coverage(Shared(**shared), by, id, columns, geometry)
    if isinstance(options.settings["by"], list):
        raise OptionError("In tiles, by is one column. Join the columns into one first.")
    how = _running(output, overwrite, client, workers, memory_limit, tile_size, shared)
    return run([zones, cover], COVERAGE, options, how)


def _running(
    output: Any,
    overwrite: Any,
    client: Any,
    workers: Any,
    memory: Any,
    size: Any,
    shared: SourceKeywords,
) -> Running:
    if "arrow" in shared:
        raise OptionError("a tiled run writes its output, and gives no table. Leave out arrow.")
    size = None if size is None else positive_integer("tile_size", size)
    overwrite = flag("overwrite", overwrite)
    return Running(
        output,
        overwrite,
        client,
        workers,
        memory,
        size,
        shared.get("progress"),
        shared.get("threads") or 1,
    )
