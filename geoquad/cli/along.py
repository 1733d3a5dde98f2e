"""`geoquad along`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, quantity
from geoquad.cli._digest import Digest
from geoquad.errors import counted


@click.command()
@click.argument("routes")
@click.argument("features")
@_options.length("--distance", "How far from a route a point may be; metres, or with a unit.", "0")
@_options.of_two_sources
def along(routes: str, features: str, **options: object) -> None:
    """List what each of ROUTES passes through or by, in order, with metres from its start.

    There is a row for each unbroken stretch inside a polygon of FEATURES, for each point within
    --distance, and for each place where a line is met.
    """
    answer("along", [routes, features], options, _summary, Digest("from_distance", "to_distance"))


def _summary(digest: Digest) -> str:
    if not digest.rows:
        return "nothing along the routes"
    length = digest.total["to_distance"] - digest.total["from_distance"]
    stretches = f", {quantity(digest, length, 1)} in all" if length > 0 else ""
    return f"{counted(digest.rows, 'passage')}{stretches}"
