"""`geoquad match`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, tally
from geoquad.cli._digest import Digest


@click.command()
@click.argument("truth")
@click.argument("predicted")
@_options.defaulted("--min-iou SHARE", "A pair's overlap over its union must be more.", 0.5)
@_options.column_list("--on", "Columns that must be equal, such as the image.")
@_options.option("--score COLUMN", "Of PREDICTED: the highest chooses first.")
@_options.of_two_sources
def match(truth: str, predicted: str, **options: object) -> None:
    """Pair PREDICTED polygons with the TRUTH, one to one, for precision and recall."""
    answer("match", [truth, predicted], options, _summary, Digest("status"))


def _summary(digest: Digest) -> str:
    rates = "precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}".format(**digest.notes)
    return f"{tally(digest.counts['status']) or 'no features'}; {rates}"
