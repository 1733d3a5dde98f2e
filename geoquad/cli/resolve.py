"""`geoquad resolve`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, quantity
from geoquad.cli._digest import Digest


@click.command()
@click.argument("source")
@_options.defaulted(
    "--priority RULE",
    "Who keeps shared ground: first, larger, smaller, or a column (the highest wins).",
    "first",
)
@_options.of_one_source
def resolve(source: str, **options: object) -> None:
    """Remove the overlaps in SOURCE, by a rule. Rows, attributes and covered ground stay."""
    answer("resolve", [source], options, _summary, Digest("removed_area"))


def _summary(digest: Digest) -> str:
    """With no total, which would count ground twice where several features lost it."""
    counts = "{trimmed:,} trimmed, {emptied:,} emptied".format(**digest.notes)
    most = digest.most.get("removed_area", 0)
    return f"{counts}, up to {quantity(digest, most, 2)} removed from one" if most else counts
