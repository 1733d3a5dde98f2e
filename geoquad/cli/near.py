"""`geoquad near`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, quantity
from geoquad.cli._digest import Digest
from geoquad.errors import counted


@click.command()
@click.argument("left")
@click.argument("right", required=False)
@_options.length("--distance", _options.IN_METRES)
@_options.option("-k --k N", "Keep each left feature's N nearest.", type=int)
@_options.of_two_sources
def near(left: str, right: str | None, **options: object) -> None:
    """List the features that are near each other, in LEFT or between LEFT and RIGHT.

    Give --distance for all within it, -k for the nearest however far, or both.
    """
    answer("near", [left, right], options, _summary, Digest("distance"))


def _summary(digest: Digest) -> str:
    if not digest.rows:
        return "no pairs that near"
    least, most = (quantity(digest, ends["distance"], 1) for ends in (digest.least, digest.most))
    return f"{counted(digest.rows, 'pair')}, {least} to {most} apart"
