"""`geoquad sjoin`."""

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer
from geoquad.errors import OptionError, counted

IN_UNITS = "In the CRS's units; or true on the ground with a unit, as in 50m."
BY_PREDICATE = "predicate", "distance", "on_attribute", "largest"
BY_DISTANCE = "max_distance", "distance_col", "exclusive"


@click.command()
@click.argument("left")
@click.argument("right")
@_options.choice(
    "--how",
    ["inner", "left", "right"],
    "left and right keep that side's rows that have no partner.",
)
@_options.option(
    "--predicate NAME", "Such as within, contains, touches or dwithin.  [default: intersects]"
)
@_options.length("--distance", f"For dwithin. {IN_UNITS}")
@_options.column_list("--on-attribute", "Columns that must be equal too.")
@_options.option("--largest", "Keep only each left row's largest overlap.")
@_options.option("--nearest", "Join each row to its nearest instead.")
@_options.length("--max-distance", f"For --nearest. {IN_UNITS}")
@_options.option("--distance-col NAME", "For --nearest: a column to add for the distance.")
@_options.option("--exclusive", "For --nearest: ignore equal features.")
@click.option("--lsuffix", default="left", show_default=True, help="For columns that both have.")
@click.option("--rsuffix", default="right", show_default=True)
@_options.output
@_options.choosing_each
@_options.reading
@_options.placing
@_options.running
def sjoin(left: str, right: str, nearest: bool, **options: object) -> None:
    """Tag the rows of LEFT with those of RIGHT that they meet, or the nearest."""
    for name in BY_PREDICATE if nearest else BY_DISTANCE:
        given = options.pop(name)
        if given is not False and given not in (None, []):
            needs = "does not go with" if nearest else "needs"
            raise OptionError(f"--{name.replace('_', '-')} {needs} --nearest.")
    if not nearest and options["predicate"] is None:
        options["predicate"] = "intersects" if options["distance"] is None else "dwithin"
    function = "sjoin_nearest" if nearest else "sjoin"
    answer(function, [left, right], options, lambda x: counted(x.rows, "row"))
