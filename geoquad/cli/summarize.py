"""`geoquad summarize`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer
from geoquad.cli._digest import Digest
from geoquad.errors import counted


@click.command()
@click.argument("zones")
@click.argument("features")
@_options.column_list("--by", "Columns of FEATURES: a row for each zone and class.")
@_options.option("--wide", "With --by, a column for each class instead.")
@_options.column_list("--sum", "Columns to add up, shared out by the part inside.")
@_options.column_list("--mean", "Columns to average, weighted by the part inside.")
@_options.column_list("--min", "Columns to take the least of.")
@_options.column_list("--max", "Columns to take the greatest of.")
@_options.thresholds
@_options.of_zones
def summarize(zones: str, features: str, **options: object) -> None:
    """Count and measure the FEATURES in each of ZONES, be they points, lines or polygons."""
    answer("summarize", [zones, features], options, _summary, Digest("feature_count"))


def _summary(digest: Digest) -> str:
    some, most = digest.positive["feature_count"], digest.most.get("feature_count", 0)
    return f"{counted(digest.rows, 'row')}, {some:,} with features, up to {most:,} in one"
