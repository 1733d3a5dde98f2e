"""`geoquad clip`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer
from geoquad.errors import counted


@click.command()
@click.argument("source")
@click.argument("mask")
@_options.option("--keep-geom-type", "Drop what only touches the mask.")
@_options.output
@_options.choosing_each
@_options.reading
@_options.running
def clip(source: str, mask: str, **options: object) -> None:
    """Cut SOURCE to the polygons of MASK."""
    answer("clip", [source, mask], options, lambda x: counted(x.rows, "row"))
