"""A verb's source arguments as scans, each with the --where and --bbox that are for it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import click

from geoquad.cli._flags import Flags
from geoquad.errors import OptionError

if TYPE_CHECKING:
    from pyproj import CRS

    from geoquad.io.dataset import Dataset
    from geoquad.io.scan import Scan

FOR_EACH = "Give {0} twice, once for each source in their order, with '' where none is needed."

Value = TypeVar("Value")


@contextmanager
def scanned(arguments: Sequence[str | None], flags: Flags) -> Iterator[list["Scan"]]:
    """None is a second source that was left out."""
    from geoquad.io.scan import scan

    names = [name for name in arguments if name is not None]
    if names.count("-") > 1:
        raise OptionError("standard input can be only one of the sources.")
    where, bbox = flags.where, flags.bbox
    conditions, boxes = by_source("--where", where, names), by_source("--bbox", bbox, names)
    scans = [
        scan(name, where=condition, bbox=box)
        for name, condition, box in zip(names, conditions, boxes, strict=True)
    ]
    if len(scans) > 1 and isinstance(bbox, list):
        seen: dict[int, CRS] = {}
        scans = [replace(x, watch=partial(_in_one_crs, seen, side)) for side, x in enumerate(scans)]
    try:
        yield scans
    except OptionError as error:
        if len(scans) > 1 and isinstance(where, str) and "no such column" in str(error):
            cure = FOR_EACH.format("it")
            raise OptionError(f"{error} One --where is for both sources. {cure}") from None
        raise


def by_source(flag: str, given: Value | tuple[Value, ...], names: Sequence[str]) -> Sequence[Value]:
    if not isinstance(given, tuple):
        return [given] * len(names)
    if len(names) == 1:
        raise click.UsageError(
            f"{flag} is given twice, as for two sources, but there is one. Give it once, or name "
            "the source twice.",
            click.get_current_context(),
        )
    if len(given) not in (2, len(names)):
        raise click.UsageError(
            f"{flag} is given {len(given)} times, but there are {len(names)} sources.",
            click.get_current_context(),
        )
    return [*given, *given[-1:] * (len(names) - len(given))]  # the second is for all but the first


def _in_one_crs(seen: dict[int, "CRS"], side: int, data: "Dataset") -> None:
    """A box is in its source's coordinates, so one box cannot be for two systems."""
    from geoquad.crs.identify import crs_name, same_crs

    if data.crs is None or side in seen:
        return
    seen[side] = data.crs
    first, *others = (seen[k] for k in sorted(seen))
    for other in (crs for crs in others if not same_crs(first, crs)):
        raise OptionError(
            f"one --bbox is for both sources, but the first is in {crs_name(first)} and the "
            f"second in {crs_name(other)}. {FOR_EACH.format('it')}"
        )
