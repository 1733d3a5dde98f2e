"""What every analysis verb does around its function: check the output, run, write, summarise."""

import logging
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from inspect import signature
from typing import Any

import click

import geoquad
from geoquad.cli._digest import Digest
from geoquad.cli._terminal import show
from geoquad.errors import OptionError, counted

log = logging.getLogger("geoquad")


def answer(
    function: str,
    sources: Sequence[str | None],
    options: dict[str, Any],
    summary: Callable[[Any], str],
    tidy: Callable[[Any], Any] | None = None,
    digest: Sequence[str] | None = None,
) -> Any:
    """Run `geoquad.<function>(*sources, **options)`, deliver its table, and return it.

    `options` includes those of `_options.output` and `_options.running`. With the columns for a
    `digest`, rows are written as they come, and the `Digest` stands in for the table.
    """
    from geoquad import io
    from geoquad.io.api import write_frame
    from geoquad.io.save import Target

    started = time.monotonic()
    files = [source for source in sources if source is not None]
    check_streams(sources, options)
    output = options.pop("output") or ("-" if options["format"] else None)
    settings = {name: options.pop(name) for name in ("overwrite", "format")}
    settings["layer"] = options.pop("to_layer")
    report, plot, pictures = options.pop("report"), options.pop("plot"), None
    if output is not None:
        io.check_output(output, inputs=[*files, options.get("weights")], **settings)
    if report is not None or plot is not None:
        from geoquad.viz.files import Pictures

        pictures = Pictures(report, plot, files, dict(options), settings["overwrite"])
        pictures.check(output)
    flags = click.get_current_context().meta
    settings["format"] = settings["format"] if output else "csv"
    target = Target(output or "-", **settings, bom=flags.get("bom", False))
    keeps_geometry = output is not None and options.get("geometry", not flags.get("no_geometry"))
    if "geometry" in options:
        options["geometry"] = keeps_geometry or pictures is not None
    analysis = getattr(geoquad, function)
    if next(iter(signature(analysis).parameters)) == "layer":  # the source has that name
        options["layer_name"] = options.pop("layer")

    shows, totals = output is None and sys.stdout.isatty(), Digest(digest or ())
    if digest is not None and not (pictures or shows):

        def watch(data: Any) -> None:
            totals.add(data.length, {name: each.values for name, each in data.columns.items()})

        with warnings_held():
            target = replace(target, geometry=bool(keeps_geometry), watch=watch)
            totals.attrs["geoquad"] = analysis(*sources, **options, output=target)
    else:
        with warnings_held(), pictures.keeping_input() if pictures else nullcontext():
            table = analysis(*sources, **options)
            table = tidy(table) if tidy else table
            if pictures:
                pictures.write(table)
        if shows:
            show(_without_geometry(table), [x for x in _named_in(options) if x in table.columns])
        else:
            rows = table if keeps_geometry else _without_geometry(table)
            write_frame(rows, target, own_winding=False)
        totals.add(len(table), table)
        totals.attrs = table.attrs
    table = table if digest is None else totals

    notes = table.attrs.get("geoquad", {})
    made = ", ".join(path for path in (output, report, plot) if path not in (None, "-"))
    written = f" Wrote {made}." if made else ""
    log.info("%s%s.%s", f"{features_read(notes)}: " if notes else "", summary(table), written)
    details = ", ".join(f"{key} {value}" for key, value in notes.items())
    log.debug("%s; %.2f s", details, time.monotonic() - started)
    return table


def check_streams(sources: Sequence[str | None], options: dict[str, Any]) -> None:
    """Refuse to read standard input twice, and let --quiet hide a bar that was not asked for."""
    if sources.count("-") > 1:
        raise OptionError("standard input can be only one of the sources.")
    if not log.isEnabledFor(logging.INFO):
        options["progress"] = bool(options["progress"])


@contextmanager
def warnings_held() -> Iterator[None]:
    """Show warnings only on success, so that an error stands alone."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        log.warning("warning: %s", warning.message)


def features_read(notes: dict[str, Any]) -> str:
    """`74 features (2 repaired)`."""
    asides = ", ".join(f"{notes[key]:,} {key}" for key in ("repaired", "skipped") if notes.get(key))
    return counted(notes.get("features", 0), "feature") + (f" ({asides})" if asides else "")


def quantity(table: Any, value: float, power: int) -> str:
    """A length (power 1) or an area (power 2), in a unit that suits it."""
    squared = "²" if power == 2 else ""
    if table.attrs["geoquad"]["unit"] is None:
        unit = f"units{squared}"
    elif value >= 1000**power:
        value, unit = value / 1000**power, f"km{squared}"
    else:
        unit = f"m{squared}"
    return f"{value:,.0f} {unit}" if value >= 1000 else f"{value:.4g} {unit}"


def largest(digest: Digest, **powers: int) -> str:
    """`, the largest 12 m²`, of each column. A sum would count ground twice where rows share it."""
    sizes = [(digest.most.get(name, 0), power) for name, power in powers.items()]
    said = " and ".join(quantity(digest, size, power) for size, power in sizes if size > 0)
    return f", the largest {said}" if said else ""


def tally(column: Any) -> str:
    """`3 partial, 1 within`: the commonest first."""
    return ", ".join(f"{count:,} {word}" for word, count in Counter(column).most_common())


def _named_in(options: dict[str, Any]) -> list[Any]:
    named = [options.get(key) for key in ("id", "by", "extensive", "intensive")]
    return [x for each in named for x in (each if isinstance(each, list | tuple) else [each])]


def _without_geometry(table: Any) -> Any:
    return table.loc[:, (table.dtypes != "geometry").to_numpy()]


def holds_one_type(options: dict[str, Any]) -> bool:
    """Whether the output is a shapefile, whose shapes must all be of one dimension."""
    from geoquad.io.files.atomic import output_format
    from geoquad.io.registry import SHAPEFILE, ZIP

    output = options["output"]
    return output is not None and output_format(output, options["format"]) in (SHAPEFILE, ZIP)
