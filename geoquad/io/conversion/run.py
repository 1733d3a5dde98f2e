"""One source or many, to one file or to a folder."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from geoquad._threads import bar_start, new_bar
from geoquad.errors import OptionError, WriteError, counted
from geoquad.io import registry
from geoquad.io.conversion.plan import ConversionPlan
from geoquad.io.conversion.simplify import simplify_all
from geoquad.io.conversion.steps import converted
from geoquad.io.dataset import Dataset
from geoquad.io.files.atomic import is_packed, located, output_format
from geoquad.io.files.listing import for_each, is_folder
from geoquad.io.files.open import blaming, spelled
from geoquad.io.fragments import Fragment
from geoquad.io.merge import SOURCE_FILE
from geoquad.io.save import Target, save
from geoquad.io.scan import Scan

Show = Callable[[str, int], None]  # told what is being done, and to how many features so far

log = logging.getLogger("geoquad")


def run(source: Scan, target: Target, plan: ConversionPlan, progress: bool | None) -> None:
    with _progress(progress) as show:
        if (source.paths or source.is_merged) and _names_a_folder(target, source.is_merged):
            length = _to_folder(source, target, plan, show)
        else:
            target.check(source.paths)
            length = _to_file(source, target, plan, show)
    origin = f" from {counted(len(source.fragments), 'file')}" if source.is_merged else ""
    log.info("Wrote %s%s to %s", counted(length, "feature"), origin, target.name)


@contextmanager
def _progress(wanted: bool | None) -> Iterator[Show]:
    start, bar = bar_start(wanted), None

    def show(label: str, count: int) -> None:
        nonlocal bar
        if time.monotonic() >= start:
            if bar is None:
                bar = stack.enter_context(closing(new_bar(label, 0)))
                bar.bar_format = "{desc}: {n:,} features, {elapsed}"
            bar.n = count
            bar.set_description_str(label)

    with ExitStack() as stack:
        yield show


def _to_file(source: Scan, target: Target, plan: ConversionPlan, show: Show) -> int:
    plan, own = replace(plan, lonlat=target.kind in registry.JSON_FORMATS), source.options
    needs_geometry = plan.geometry or own.selection.boxes or plan.invalid != "keep"
    source = source.using(
        crs=own.crs if needs_geometry else False,
        keeps_crs=plan.to_crs is not None or plan.rfc7946 or plan.lonlat or not plan.geometry,
        labelled=True,
        names_output=bool(own.layer) and target.kind in (registry.GEOPACKAGE, registry.ZIP),
        verbatim=plan.lonlat,
        eager=target.is_stream,
        progress=lambda name, count: show(f"reading {Path(name).name}", count),
    )
    is_labelled = own.columns is not None and source.is_merged
    columns = (*(own.columns or ()), SOURCE_FILE) if is_labelled else own.columns

    def counting(batches: Iterator[Dataset]) -> Iterator[Dataset]:
        length = 0
        for data in batches:
            if source.is_merged:  # the writer's messages have no file to count in
                data.rows = np.arange(length, length + data.length)
            length += data.length
            yield data
            show("merging" if source.is_merged else f"converting {Path(data.name).name}", length)

    # Closed, so that an error in writing leaves no scratch files.
    with closing(source.reading.run(partial(converted, plan=plan, columns=columns))) as batches:
        rows = counting(batches)
        if plan.simplify:
            rows = simplify_all(rows, source, plan)
        return save(rows, target, keep_crs=plan.to_crs is not None)


def _names_a_folder(target: Target, several: bool) -> bool:
    name = spelled(target.path)
    if target.is_stream:
        return False
    if name.endswith(("/", os.sep)):
        return True
    if located(name).exists():
        return is_folder(name) and (several or target.format is not None)
    return several and target.format is not None and not Path(name).suffix


def _to_folder(source: Scan, target: Target, plan: ConversionPlan, show: Show) -> int:
    if target.format is None:
        raise OptionError(
            f"{target.name} is a folder. Say what to write there, as with --format gpkg."
        )
    folder, suffix = spelled(target.path), "." + str(target.format).lower().lstrip(".")
    output_format(f"any{suffix}", target.format)
    # A partition's files go to folders of the same names.
    outputs = {x: os.path.join(folder, *x.folders, _stem(x) + suffix) for x in source.fragments}
    taken: dict[str, Fragment] = {}
    for file, path in outputs.items():
        if (other := taken.setdefault(path.casefold(), file)) is not file:
            raise OptionError(
                f"{other.name} and {file.name} would both become {path}. Convert them to separate "
                "folders, or merge them."
            )
    with blaming(folder, WriteError):
        located(folder).mkdir(exist_ok=True)
    inputs, length = {located(path): path for path in source.paths}, 0

    def convert(file: Fragment) -> None:
        nonlocal length
        one = replace(target, path=outputs[file])
        with blaming(one.name, WriteError):
            located(one.path).parent.mkdir(parents=True, exist_ok=True)
        one.check([file.path, inputs.get(located(one.path))])
        alone = replace(source, name=file.name, fragments=(file,), is_merged=False)
        length += _to_file(alone, one, plan, show)

    for_each(source.fragments, convert, "and the rest were converted")
    return length


def _stem(file: Fragment) -> str:
    name = "features" if file.path == "-" else file.name
    stem = Path(name).stem
    return Path(stem).stem if is_packed(name, None) and registry.by_suffix(Path(stem)) else stem
