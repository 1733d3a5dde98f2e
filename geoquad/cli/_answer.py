"""What every analysis verb does around its function: check the output, run, write, summarise."""

import gc
import logging
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from typing import TYPE_CHECKING

import geoquad
from geoquad.cli._digest import Digest
from geoquad.cli._flags import Flags
from geoquad.cli._sources import scanned
from geoquad.cli._terminal import show_batches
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
    options: dict[str, object],
    summary: Callable[[Digest], str],
    digest: Digest | None = None,
    tidy: Callable[["Dataset"], None] | None = None,
    arrange: Callable[[list["Scan"]], Sequence[object]] = list,
) -> Digest:
    """Run `geoquad.<function>(*sources, **options)`, write its rows as they come, and sum them up.

    Those `options` that are `Flags` are not passed on. `digest` gathers what `summary` needs.
    `tidy` fits each batch to the output, in place. `arrange` makes the arguments of the sources.
    """
    from geoquad.io.scan import scan

    started, digest = time.monotonic(), digest or Digest()
    flags = Flags.given()
    options = {name: value for name, value in options.items() if name not in Flags._fields}
    target = flags.target(bool(options.get("geometry", not flags.no_geometry)))
    has_pictures = flags.report is not None or flags.plot is not None

    def watch(data: "Dataset | None") -> None:
        if data is None:
            return digest.reset()
        if tidy:
            tidy(data)
        digest.add(data)

    target = replace(target, watch=watch)
    if "geometry" in options:
        options["geometry"] = target.geometry or has_pictures
    quiet_progress(options)
    with warnings_held(), scanned(sources, flags) as scans:
        arguments, inputs = arrange(scans), [path for each in scans for path in each.paths]
        if options.get("weights") is not None:
            options["weights"] = weights = scan(options["weights"])
            inputs += weights.paths
        analysis, given = getattr(geoquad, function), dict(options)
        if next(iter(signature(analysis).parameters)) == "layer":  # the source has that name
            given["layer_name"] = given.pop("layer")
        if flags.tiling:  # the rows stay with the workers, so only their number is known
            gc.set_threshold(100_000)  # a long run on Dask does make cycles, but imports make none
            gc.enable()
            analysis = getattr(geoquad.tiled, function)
            digest.notes = analysis(*arguments, **given, **flags.tiling, output=target)
            digest.rows, summary = digest.notes["rows"], _in_tiles
        elif not has_pictures:
            target.check(inputs)
            digest.notes = analysis(*arguments, **given, output=target)
        else:
            from geoquad.viz.files import Pictures

            target.check(inputs)
            pictures = Pictures(flags.report, flags.plot, flags.overwrite)
            pictures.check(flags.output, inputs)
            table = analysis(*arguments, **given)  # a picture is of the whole table
            pictures.write(table, scans if len(scans) <= 2 else scans[:1], options)
            _write(table, target)
            digest.notes = table.attrs["geoquad"]
    if digest.head and not target.writes:
        show_batches(digest.head, digest.rows, _named_in(options))

    made = ", ".join(
        path for path in (flags.output, flags.report, flags.plot) if path not in (None, "-")
    )
    written = f" Wrote {made}." if made else ""
    log.info("%s: %s.%s", _features_read(digest), summary(digest), written)
    details = ", ".join(f"{key} {value}" for key, value in digest.notes.items())
    log.debug("%s; %.2f s", details, time.monotonic() - started)
    return digest


def _in_tiles(digest: Digest) -> str:
    return f"{counted(digest.rows, 'row')} from {counted(digest.notes['tiles'], 'tile')}"


def _write(table: "DataFrame", target: "Target") -> None:
    from geoquad.io.api import write_frame

    if not target.geometry:
        table = table.loc[:, (table.dtypes != "geometry").to_numpy()]
    write_frame(table, target, own_winding=False)


def quiet_progress(options: dict[str, object]) -> None:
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


def _features_read(digest: Digest) -> str:
    """`74 features (2 repaired)`."""
    notes = digest.notes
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


def _named_in(options: dict[str, object]) -> list[object]:
    named = [options.get(key) for key in ("id", "by", "extensive", "intensive")]
    return [x for each in named for x in (each if isinstance(each, list | tuple) else [each])]
