"""The flags that make a verb run on Dask."""

import gc
from typing import Any

import click

from geoquad.cli._options import together
from geoquad.errors import OptionError

FLAGS = ("workers", "memory_limit", "scheduler", "tile_size")
IN_MEMORY_ONLY = ("to_layer", "report", "plot")

flags = together(
    click.option("--workers", type=int, metavar="N", help="Run in tiles, on N local Dask workers."),
    click.option("--memory-limit", metavar="SIZE", help="Run in tiles, with SIZE (1GB) a worker."),
    click.option("--scheduler", metavar="ADDRESS", help="Run in tiles, on this Dask cluster."),
    click.option("--tile-size", type=int, metavar="N", help="Run in tiles of about N features."),
)


def asked(options: dict[str, Any]) -> dict[str, Any]:
    """Take the flags out of `options`. If any was given, these are for `geoquad.tiled`."""
    tiling = {name: options.pop(name, None) for name in FLAGS}
    if all(value is None for value in tiling.values()):
        return {}
    for name in filter(options.get, IN_MEMORY_ONLY):
        raise OptionError(f"--{name.replace('_', '-')} is not for tiled runs. Leave it out.")
    options["format"] = (options["format"] or "parquet").lower().lstrip(".").removeprefix("geo")
    if options["output"] in (None, "-") or options["format"] != "parquet":
        raise OptionError("a tiled run writes GeoParquet. Name it with -o OUT.parquet, or -o OUT/.")
    gc.set_threshold(100_000)  # a long run on Dask does make cycles, but imports make none
    gc.enable()
    return {"client": tiling.pop("scheduler"), **tiling}
