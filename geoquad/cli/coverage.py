"""`geoquad coverage`."""

from typing import Any

import click

from geoquad.cli import _options, _tiled
from geoquad.cli._answer import answer, largest
from geoquad.cli._digest import Digest
from geoquad.errors import counted


@click.command()
@click.argument("zones")
@click.argument("cover")
@click.option(
    "--by",
    metavar="COLUMN",
    multiple=True,
    callback=lambda context, parameter, given: (
        list(given) if given[1:] else next(iter(given), None)
    ),
    help="A column of COVER: a row for each zone and class. Give it again for more columns.",
)
@_options.of_two_sources
@_tiled.flags
def coverage(zones: str, cover: str, **options: Any) -> None:
    """Give each of ZONES the area, or length, and the share that COVER covers.

    Ground that is covered twice counts once.
    """
    if not _tiled.answered("coverage", [zones, cover], options):
        digest = Digest("covered_share", "covered_area", "covered_length")
        answer("coverage", [zones, cover], options, _summary, digest)


def _summary(digest: Digest) -> str:
    some, size = digest.positive["covered_share"], largest(digest, covered_area=2, covered_length=1)
    return f"{counted(digest.rows, 'row')}, {some:,} with cover{size}"
