"""The flags that make a verb run in tiles, and the run that they ask for."""

import gc
import logging
from collections.abc import Sequence
from typing import Any

import click

import geoquad
from geoquad.cli._answer import features_read, quiet_progress, warnings_held
from geoquad.cli._options import together
from geoquad.cli._sources import scanned
from geoquad.errors import OptionError, counted

FLAGS = ("workers", "memory_limit", "scheduler", "tile_size")
IN_MEMORY_ONLY = ("to_layer", "report", "plot", "wide")

log = logging.getLogger("geoquad")

flags = together(
    click.option("--workers", type=int, metavar="N", help="Run in tiles, on N local Dask workers."),
    click.option("--memory-limit", metavar="SIZE", help="Run in tiles, with SIZE (1GB) a worker."),
    click.option("--scheduler", metavar="ADDRESS", help="Run in tiles, on this Dask cluster."),
    click.option("--tile-size", type=int, metavar="N", help="Run in tiles of about N features."),
)


def answered(function: str, sources: Sequence[str | None], options: dict[str, Any]) -> bool:
    """Take the flags out of `options`, and run in tiles if any was given."""
    tiling = {name: options.pop(name) for name in FLAGS}
    if all(value is None for value in tiling.values()):
        return False
    for name in IN_MEMORY_ONLY:
        if options.pop(name, None):
            raise OptionError(f"--{name.replace('_', '-')} is not for tiled runs. Leave it out.")
    format = (options.pop("format") or "parquet").lower().lstrip(".")
    if options["output"] in (None, "-") or format not in ("parquet", "geoparquet"):
        raise OptionError("a tiled run writes a GeoParquet file. Name it with -o OUT.parquet.")
    quiet_progress(options)
    gc.enable()  # a long run on Dask does make cycles
    tiling["client"] = tiling.pop("scheduler")

    with warnings_held(), scanned(sources, options) as scans:
        notes = getattr(geoquad.tiled, function)(*scans, **options, **tiling)
    log.info(
        "%s in %s: %s. Wrote %s.",
        features_read(notes),
        counted(notes["tiles"], "tile"),
        counted(notes["rows"], "row"),
        options["output"],
    )
    return True
