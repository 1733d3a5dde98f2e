"""`geoquad compare`."""

from typing import Any

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, tally
from geoquad.cli._digest import Digest
from geoquad.errors import counted

GROUPS = "group", "change"


@click.command()
@click.argument("old")
@click.argument("new")
@click.option(
    "--tolerance",
    type=_options.distance_or_column,
    default="0.1",
    show_default=True,
    metavar="M",
    help="A narrower overlap or difference doesn't count.",
)
@_options.output
@_options.choosing_each
@_options.id
@_options.columns
@_options.analysis
def compare(old: str, new: str, **options: Any) -> None:
    """List what was split, merged, reshaped, added or removed between OLD and NEW."""
    answer("compare", [old, new], options, _summary, Digest(distinct=[GROUPS]))


def _summary(digest: Digest) -> str:
    groups = [change for _, change in digest.distinct[GROUPS]]
    return f"{counted(len(groups), 'group')} ({tally(groups)})" if groups else "no features"
