"""What every analysis verb does around its function: check the output, run, write, summarise."""

import logging
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from typing import TYPE_CHECKING, Any

import click

import geoquad
from geoquad.cli import _tiled
from geoquad.cli._digest import Digest
from geoquad.cli._sources import scanned
from geoquad.cli._terminal import Head
from geoquad.errors import counted

if TYPE_CHECKING:
    from pandas import DataFrame

    from geoquad.io.dataset import Dataset
    from geoquad.io.save import Target
    from geoquad.io.scan import Scan

log = logging.getLogger("geoquad")


def answer(
    function: str,
    sources: Sequence[str | None],
    options: dict[str, Any],
    summary: Callable[[Digest], str],
    digest: Digest | None = None,
    tidy: Callable[["Dataset"], None] | None = None,
    arrange: Callable[[list["Scan"]], Sequence[object]] = list,
) -> Digest:
    """Run `geoquad.<function>(*sources, **options)`, write its rows as they come, and sum them up.

    `options` includes those of `_options.output`, `_options.running` and `_options.choosing`.
    `digest` gathers what `summary` needs. `tidy` fits each batch to the output, in place.
    `arrange` makes the function's arguments of the sources.
    """
    from geoquad.io.scan import scan

    started, digest, head = time.monotonic(), digest or Digest(), Head()
    tiling = _tiled.asked(options)
    output = options.pop("output") or ("-" if options["format"] else None)
    report, plot = options.pop("report"), options.pop("plot")
    target = _target(output, options)

    def watch(data: "Dataset | None") -> None:
        if data is None:
            digest.reset()
            head.reset()
            return
        if tidy:
            tidy(data)
        digest.add(data)
        if not target.writes:
            head.add(data)

    target = replace(target, watch=watch)
    if "geometry" in options:
        options["geometry"] = target.geometry or report is not None or plot is not None
    quiet_progress(options)
    with warnings_held(), scanned(sources, options) as scans:
        inputs = [path for each in scans for path in each.paths]
        if options.get("weights") is not None:
            options["weights"] = scan(options["weights"])
            inputs += options["weights"].paths
        analysis, given = getattr(geoquad, function), dict(options)
        if next(iter(signature(analysis).parameters)) == "layer":  # the source has that name
            given["layer_name"] = given.pop("layer")
        if tiling:  # the rows stay with the workers, so only their number is known
            analysis = getattr(geoquad.tiled, function)
            digest.notes = analysis(*arrange(scans), **given, **tiling, output=target)
            digest.rows, summary = digest.notes["rows"], _in_tiles
        elif report is None and plot is None:
            target.check(inputs)
            digest.notes = analysis(*arrange(scans), **given, output=target)
        else:
            from geoquad.viz.files import Pictures

            target.check(inputs)
            pictures = Pictures(
                report, plot, scans if len(scans) <= 2 else scans[:1], options, target.overwrite
            )
            pictures.check(output, inputs)
            table = analysis(*arrange(scans), **given)  # a picture is of the whole table
            pictures.write(table)
            _write(table, target)
            digest.notes = table.attrs["geoquad"]
    head.show(digest.rows, _named_in(options))

    made = ", ".join(path for path in (output, report, plot) if path not in (None, "-"))
    written = f" Wrote {made}." if made else ""
    log.info("%s: %s.%s", features_read(digest.notes), summary(digest), written)
    details = ", ".join(f"{key} {value}" for key, value in digest.notes.items())
    log.debug("%s; %.2f s", details, time.monotonic() - started)
    return digest


def _in_tiles(digest: Digest) -> str:
    return f"{counted(digest.rows, 'row')} from {counted(digest.notes['tiles'], 'tile')}"


def _target(output: str | None, options: dict[str, Any]) -> "Target":
    """Takes its settings out of `options`. With no output, a pipe gets CSV and a terminal none."""
    from geoquad.io.save import Target

    flags, format = click.get_current_context().meta, options.pop("format")
    return Target(
        output or "-",
        format if output else "csv",
        options.pop("to_layer"),
        options.pop("overwrite"),
        bom=flags.get("bom", False),
        geometry=output is not None and options.get("geometry", not flags.get("no_geometry")),
        writes=output is not None or not sys.stdout.isatty(),
    )


def _write(table: "DataFrame", target: "Target") -> None:
    from geoquad.io.api import write_frame

    if not target.geometry:
        table = table.loc[:, (table.dtypes != "geometry").to_numpy()]
    write_frame(table, target, own_winding=False)


def quiet_progress(options: dict[str, Any]) -> None:
    """Let --quiet hide a bar that was not asked for."""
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


def quantity(digest: Digest, value: float, power: int) -> str:
    """A length (power 1) or an area (power 2), in a unit that suits it."""
    squared = "²" if power == 2 else ""
    if digest.notes["unit"] is None:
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


def tally(column: Iterable[str] | Mapping[str, int]) -> str:
    """`3 partial, 1 within`: the commonest first."""
    return ", ".join(f"{count:,} {word}" for word, count in Counter(column).most_common())


def _named_in(options: dict[str, Any]) -> list[object]:
    named = [options.get(key) for key in ("id", "by", "extensive", "intensive")]
    return [x for each in named for x in (each if isinstance(each, list | tuple) else [each])]


def holds_one_type(options: dict[str, Any]) -> bool:
    """Whether the output is a shapefile, whose shapes must all be of one dimension."""
    from geoquad.io.files.atomic import output_format
    from geoquad.io.registry import SHAPEFILE, ZIP

    output = None if _tiled.is_asked(options) else options["output"]
    return output is not None and output_format(output, options["format"]) in (SHAPEFILE, ZIP)
