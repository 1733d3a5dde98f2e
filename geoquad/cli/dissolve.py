"""`geoquad dissolve`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer
from geoquad.cli._digest import Digest
from geoquad.errors import counted


def _aggfunc(
    context: click.Context, parameter: click.Parameter, given: str
) -> str | dict[str, str]:
    pairs = (each.rpartition(":") for each in _options.split_names(given))
    return {name: function for name, _, function in pairs} if ":" in given else given


@click.command()
@click.argument("source")
@_options.column_list("--by", "The columns that make the groups.  [default: all are one]")
@_options.option("--connected", "Keep apart what does not overlap or share a border.")
@_options.option(
    "--aggfunc NAME",
    "For the other columns: first, sum, mean and so on; or for some, "
    "as in people:sum,name:first.  [default: first]",
    default="first",
    callback=_aggfunc,
)
@_options.option(
    "--dropna/--no-dropna",
    "Leave out features with no value in --by.  [default: leave out]",
    default=True,
)
@_options.output
@_options.choosing
@_options.reading
@_options.running
def dissolve(source: str, **options: object) -> None:
    """Merge the features of SOURCE into one for each group."""
    options |= {"by": options["by"] or None, "as_index": not options["by"]}
    answer("dissolve", [source], options, _summary)


def _summary(digest: Digest) -> str:
    left_out = digest.notes["ungrouped"]
    note = f"; left out {left_out:,} with no value to group by, which --no-dropna keeps"
    return counted(digest.rows, "group") + note * bool(left_out)
