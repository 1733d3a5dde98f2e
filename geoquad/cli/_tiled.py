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


def is_asked(options: dict[str, Any]) -> bool:
    return any(options.get(name) is not None for name in FLAGS)


def asked(options: dict[str, Any]) -> dict[str, Any]:
    """Take the flags out of `options`. If any was given, these are for `geoquad.tiled`."""
    is_tiled, tiling = is_asked(options), {name: options.pop(name, None) for name in FLAGS}
    if not is_tiled:
        return {}
    for name in filter(options.get, IN_MEMORY_ONLY):
        raise OptionError(f"--{name.replace('_', '-')} is not for tiled runs. Leave it out.")
    options["format"] = (options["format"] or "parquet").lower().lstrip(".").removeprefix("geo")
    if options["output"] in (None, "-") or options["format"] != "parquet":
        raise OptionError("a tiled run writes GeoParquet. Name it with -o OUT.parquet, or -o OUT/.")
    gc.set_threshold(100_000)  # a long run on Dask does make cycles, but imports make none
    gc.enable()
    return {"client": tiling.pop("scheduler"), **tiling}
