"""Options that mean the same in every verb, each defined once."""

import logging
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    """Several options as one, listed in this order."""

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _log_from(level: int) -> Callable[[click.Context, click.Parameter, bool], None]:
    def callback(context: click.Context, parameter: click.Parameter, given: bool) -> None:
        if given:
            logging.getLogger("geoquad").setLevel(level)

    return callback


verbosity = together(
    click.option(
        "-q",
        "--quiet",
        is_flag=True,
        expose_value=False,
        callback=_log_from(logging.ERROR),
        help="Print errors only: no summary, warnings or progress.",
    ),
    click.option(
        "-v",
        "--verbose",
        is_flag=True,
        expose_value=False,
        callback=_log_from(logging.DEBUG),
        help="Print details of the run too.",
    ),
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
crs = click.option(
    "--crs", metavar="CRS", help="What the coordinates are, for a source that doesn't say."
)
encoding = click.option(
    "--encoding", metavar="NAME", help="The text encoding, for a source that doesn't say."
)
