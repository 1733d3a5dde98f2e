"""`geoquad clean`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, quantity
from geoquad.cli._digest import Digest
from geoquad.errors import counted


@click.command()
@click.argument("source")
@_options.length(
    "--gap-width", "Narrower gaps are shared among their neighbours. " + _options.IN_METRES, "0.5"
)
@_options.option("--min-area M2", "Smaller detached parts join a neighbour.", type=float, default=0)
@_options.defaulted(
    "--priority RULE",
    "Who gets an overlap: border (who has most of it), first, larger, smaller, or a column.",
    "border",
)
@_options.of_one_source
def clean(source: str, **options: object) -> None:
    """Fix overlaps and narrow gaps, to a valid coverage.

    Neighbours in SOURCE come to share their borders vertex for vertex. Each row gains added_area
    and removed_area (m²). A feature with no fault near it is left as it is.
    """
    answer("clean", [source], options, _summary, Digest("added_area", "removed_area"))


def _summary(digest: Digest) -> str:
    notes = digest.notes

    def listed(**nouns: str) -> str:
        return ", ".join(counted(notes[key], noun) for key, noun in nouns.items() if notes[key])

    said = "nothing to fix"
    if notes["changed"]:
        fixed = listed(overlaps="overlap", gaps="gap", parts="part") or "borders that nearly met"
        added = quantity(digest, digest.total["added_area"], 2)
        removed = quantity(digest, digest.most.get("removed_area", 0), 2)
        emptied = f" ({notes['emptied']:,} emptied)" if notes["emptied"] else ""
        change = f"{notes['changed']:,} changed{emptied}, {added} added"
        said = f"fixed {fixed}; {change}, up to {removed} removed from one"
    left = listed(gaps_left="wider gap", parts_left="small part")
    return f"{said}; left {left}" if left else said
