"""`geoquad flatten`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, quantity
from geoquad.cli._digest import Digest
from geoquad.errors import counted


@click.command()
@click.argument("source")
@_options.output
@_options.choosing
@_options.id
@_options.minimums
@_options.analysis
def flatten(source: str, **options: object) -> None:
    """Cut SOURCE into pieces that don't overlap, each with the features that cover it."""
    answer("flatten", [source], options, _summary, Digest("count", "area"))


def _summary(digest: Digest) -> str:
    deepest = digest.most.get("count", 0)
    area = quantity(digest, digest.total["area"], 2)
    return f"{counted(digest.rows, 'piece')}, {area} in all, up to {deepest:,} deep"
