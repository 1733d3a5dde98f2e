"""`geoquad overlay`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer
from geoquad.errors import counted


@click.command()
@click.argument("left")
@click.argument("right")
@_options.choice(
    "--how", ["intersection", "union", "identity", "symmetric_difference", "difference"]
)
@_options.option(
    "--keep-geom-type/--no-keep-geom-type",
    "Keep only results of LEFT's type.  [default: keep, with a warning]",
    default=None,
)
@_options.option("--make-valid/--no-make-valid", "Repair invalid polygons, or stop.", default=True)
@_options.output
@_options.choosing_each
@_options.reading
@_options.running
def overlay(left: str, right: str, **options: object) -> None:
    """Overlay LEFT and RIGHT, as GeoPandas does."""
    answer("overlay", [left, right], options, lambda x: counted(x.rows, "row"))
