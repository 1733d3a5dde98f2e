"""`geoquad buffer`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer
from geoquad.errors import counted


@click.command()
@click.argument("source")
@_options.length(
    "--distance", f"{_options.IN_METRES} It may be negative, or a column.", required=True
)
@_options.defaulted("--resolution N", "The edges in a quarter of a circle.", 16)
@_options.choice("--cap-style", ["round", "square", "flat"], "The shape at the ends of lines.")
@_options.choice("--join-style", ["round", "mitre", "bevel"], "The shape at corners.")
@_options.option("--single-sided", "Only the left of lines; with a negative distance, the right.")
@_options.output
@_options.choosing
@_options.id
@_options.columns
@_options.measuring
def buffer(source: str, **options: object) -> None:
    """Grow the features of SOURCE by a distance on the ground."""
    answer("buffer", [source], options, lambda x: counted(x.rows, "buffer"))
