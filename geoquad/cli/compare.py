"""`geoquad compare`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, tally
from geoquad.cli._digest import Digest
from geoquad.errors import counted

GROUPS = "group", "change"


@click.command()
@click.argument("old")
@click.argument("new")
@_options.length(
    "--tolerance", "A narrower difference doesn't count; lines this close overlap.", default="0.1"
)
@_options.of_two_sources
def compare(old: str, new: str, **options: object) -> None:
    """List what was split, merged, reshaped, added or removed between OLD and NEW."""
    answer("compare", [old, new], options, _summary, Digest(distinct=[GROUPS]))


def _summary(digest: Digest) -> str:
    groups = [change for _, change in digest.distinct[GROUPS]]
    return f"{counted(len(groups), 'group')} ({tally(groups)})" if groups else "no features"
