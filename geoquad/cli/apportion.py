"""`geoquad apportion`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer
from geoquad.errors import counted


@click.command()
@click.argument("source")
@click.argument("target")
@_options.column_list("--extensive", "Counts, such as population, to share out by area.")
@_options.column_list("--intensive", "Rates, such as mean income, to average by area.")
@_options.option("--weights FILE", "Polygons or points, such as houses, to spread over.")
@_options.option("--weight-column COLUMN", "Of the weights.  [default: area or count]")
@_options.thresholds
@_options.of_two_sources
def apportion(
    source: str, target: str, extensive: list[str], intensive: list[str], **options: object
) -> None:
    """Move counts and rates from the zones of SOURCE to those of TARGET."""
    options |= {"extensive": extensive, "intensive": intensive}
    moved = f"moved {', '.join(extensive + intensive)}"
    answer(
        "apportion", [source, target], options, lambda x: f"{moved} to {counted(x.rows, 'target')}"
    )
