"""What the verbs on timed positions share."""

from typing import Any

import click

from geoquad.cli import _options

id = click.option(
    "--id", required=True, metavar="COLUMN", help="The column that names the objects."
)
timing = _options.together(
    click.option(
        "--time",
        required=True,
        multiple=True,
        callback=lambda context, parameter, given: given[0] if len(given) == 1 else list(given),
        metavar="COLUMN",
        help="The column of dates or seconds; or two, as DATE,TIME.",
    ),
    click.option(
        "--max-gap", metavar="TIME", help="Don't join samples further apart: 90s, 10min, 2h."
    ),
    click.option(
        "--time-format",
        metavar="FORMAT",
        help="Such as '%d/%m/%Y %H:%M:%S', if not plain; s, ms, us or ns since 1970; or excel.",
    ),
    click.option(
        "--duplicates",
        type=click.Choice(["raise", "first", "mean"]),
        default="raise",
        show_default=True,
        help="What to do where one object is in two places at one time.",
    ),
)
columns = _options.column_list("--columns", "Attributes of the samples to carry.  [default: none]")


def to_milliseconds(table: Any) -> Any:
    """GeoPackage and FlatGeobuf hold no finer dates, and would get the times as text."""
    for name in {"start", "end", "closest_time"} & set(table.columns):
        if table[name].dtype.kind == "M":  # by a difference, since local times can be ambiguous
            table[name] -= (table[name].dt.microsecond % 1000).to_numpy().astype("m8[us]")
    return table
