"""`geoquad buffer`."""

from typing import Any

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer
from geoquad.errors import counted


@click.command()
@click.argument("source")
@click.option(
    "--distance",
    type=_options.distance_or_column,
    required=True,
    metavar="M",
    help=f"{_options.IN_METRES} It may be negative, or a column.",
)
@click.option(
    "--resolution",
    type=int,
    default=16,
    show_default=True,
    metavar="N",
    help="The edges in a quarter of a circle.",
)
@_options.choice("--cap-style", ["round", "square", "flat"], "The shape at the ends of lines.")
@_options.choice("--join-style", ["round", "mitre", "bevel"], "The shape at corners.")
@click.option(
    "--single-sided",
    is_flag=True,
    help="Only the left of lines; with a negative distance, the right.",
)
@_options.output
@_options.choosing
@_options.id
@_options.columns
@_options.measure
@_options.invalid
@_options.antimeridian
@_options.reading
@_options.placing
@_options.running
def buffer(source: str, **options: Any) -> None:
    """Grow the features of SOURCE by a distance on the ground."""
    answer("buffer", [source], options, lambda x: counted(x.rows, "buffer"))
