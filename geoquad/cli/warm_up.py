"""`geoquad warm-up`."""

import logging
from typing import Literal

import click

import geoquad
from geoquad.cli import _options


@click.command("warm-up")
@click.option("--only", type=click.Choice(["collisions"]), help="Just World and QuadTree.")
@_options.verbosity
def warm_up(only: Literal["collisions"] | None) -> None:
    """Compile every kernel now, as for a container image."""
    geoquad.warm_up(only)
    logging.getLogger("geoquad").info("The kernels are ready.")
