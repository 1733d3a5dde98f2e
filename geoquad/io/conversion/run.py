"""One source or many, to one file or to a folder."""

import logging
import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from geoquad._threads import bar_start, new_bar
from geoquad.crs.identify import crs_name, same_crs
from geoquad.errors import CRSError, OptionError, ReadError, WriteError, counted
from geoquad.io import georef, registry
from geoquad.io.batches import placed_batches
from geoquad.io.conversion.merge import SOURCE_FILE, Merger
from geoquad.io.conversion.plan import Plan
from geoquad.io.conversion.steps import converted
from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.atomic import is_packed, located
from geoquad.io.files.listing import Listed, for_each, is_folder, listed
from geoquad.io.files.open import Source, blaming, opened, spelled
from geoquad.io.save import Target, check_output, save
from geoquad.io.spool import Spool
from geoquad.io.tables import place_rows
from geoquad.io.wkb import decode_geometry

Show = Callable[[str, int], None]  # told what is being done, and to how many features so far
Batches = Generator[Dataset, None, None]

log = logging.getLogger("geoquad")


def run(source: Any, target: Target, plan: Plan, progress: bool | None) -> None:
    is_path = isinstance(source, str | os.PathLike)
    is_frame = not is_path and (hasattr(source, "iloc") or not hasattr(source, "__iter__"))
    several = is_folder(source) if is_path else not is_frame
    files = [] if is_frame else listed([source] if is_path else source)
    with _progress(progress) as show:
        if files and _names_a_folder(target, several):
            length = _to_folder(files, target, plan, show)
        else:
            _check(target, [each.path for each in files])
            plan = replace(plan, lonlat=target.kind in registry.JSON_FORMATS)
            if is_frame:
                batches = _of_frame(source, plan)
            elif several:
                batches = _merged(files, target, plan, show)
            else:
                batches = _of_file(source, target, plan, show)
            length = _save(batches, target, plan)
    origin = f" from {counted(len(files), 'file')}" if several else ""
    log.info("Wrote %s%s to %s", counted(length, "feature"), origin, target.name)


def _check(target: Target, inputs: list[str]) -> None:
    settings: dict[str, Any] = {"layer": target.layer, "overwrite": target.overwrite}
    check_output(target.path, inputs=inputs, format=target.format, **settings)


def _save(batches: Batches, target: Target, plan: Plan) -> int:
    with closing(batches):  # so that an error in writing leaves no scratch files
        return save(batches, target, keep_crs=plan.to_crs is not None)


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


@contextmanager
def _reading(
    path: Any, target: Target, plan: Plan, show: Show, alone: bool
) -> Iterator[tuple[Iterator[Dataset], Request]]:
    """A file's batches, in their CRS. `alone` says that it is not to be merged."""
    verbatim = alone and target.kind in registry.JSON_FORMATS
    columns, compared = plan.columns, plan.where.names if plan.where else ()
    options = {"streamed": True, "has_crs": plan.crs is not None, "compared": compared}
    with opened(path, columns=columns, is_merged=not alone, **options, **plan.reading) as file:
        request, kind = file.find(_layer_in(file, target, plan))
        name, done = Path(request.name).name, 0
        if verbatim and kind in registry.JSON_FORMATS:
            # The features go on as they were written. Columns are made only to choose by.
            columns = [] if columns is None and plan.where else columns
            request = replace(request, verbatim=True, columns=columns, eager=target.is_stream)
        request = replace(request, progress=lambda count: show(f"reading {name}", count))

        def batches() -> Iterator[Dataset]:
            nonlocal done
            crs = plan.crs if plan.needs_geometry else False
            for data in placed_batches(request, kind, crs, strict=alone):
                yield data
                show(f"converting {name}", done := done + data.length)

        yield batches(), request


def _layer_in(file: Source, target: Target, plan: Plan) -> str | None:
    """Where the source has no layers to choose from, the name can only be the output's."""
    may_name_output = plan.layer and target.kind in (registry.GEOPACKAGE, registry.ZIP)
    return None if may_name_output and not file.has_layers else plan.layer


def _of_file(path: Any, target: Target, plan: Plan, show: Show) -> Batches:
    with _reading(path, target, plan, show, alone=True) as (batches, request):
        yield from converted(batches, plan, request)
        request.report()


def _of_frame(frame: Any, plan: Plan) -> Batches:
    from geoquad.io.frames import from_frame

    data, crs = from_frame(frame), plan.crs
    request = Request("the frame", Path(), Path(), has_crs=bool(crs), **plan.reading)
    place_rows(data, request)
    decode_geometry(data, request)
    if crs and data.crs and not same_crs(data.crs, crs):
        raise CRSError(f"The frame is in {crs_name(data.crs)}. To reproject, use to_crs.")
    if data.default == "lon/lat" or crs is not None:
        georef.assign_crs(data, crs, request)
    with blaming(request.name, ReadError):
        yield from converted([data], plan, request)


def _merged(files: list[Listed], target: Target, plan: Plan, show: Show) -> Batches:
    """All are read before any is written, since the columns and their types go by all."""
    merger, parts = Merger(), list[tuple[Request, int]]()

    def read(file: Listed) -> None:
        with _reading(file.path, target, plan, show, alone=False) as (batches, request):
            before = len(spool)
            for data in batches:
                merger.see(data, file.label, request)
                spool.append(data)
            parts.append((request, len(spool) - before))

    with Spool() as spool:
        for_each(files, read, "so nothing was written")
        is_moved = plan.to_crs is not None or plan.rfc7946 or plan.lonlat or not plan.geometry
        merger.settle(plan.columns, is_moved, plan.bbox is not None)
        plan = replace(
            plan,
            to_crs=plan.to_crs if is_moved else merger.crs,
            columns=None if plan.columns is None else [*plan.columns, SOURCE_FILE],
        )
        waiting, length = iter(spool), 0
        for request, count in parts:
            with blaming(request.name, ReadError):
                batches = merger.fitted(islice(waiting, count), request.name)
                for data in converted(batches, plan, request):
                    data.rows = np.arange(length, length := length + data.length)
                    yield data
                    show("merging", length)
            request.report()


def _names_a_folder(target: Target, several: bool) -> bool:
    name = spelled(target.path)
    if target.is_stream:
        return False
    if name.endswith(("/", os.sep)):
        return True
    if located(name).exists():
        return is_folder(name) and (several or target.format is not None)
    return several and target.format is not None and not Path(name).suffix


def _to_folder(files: list[Listed], target: Target, plan: Plan, show: Show) -> int:
    if target.format is None:
        raise OptionError(
            f"{target.name} is a folder. Say what to write there, as with --format gpkg."
        )
    folder, suffix = spelled(target.path), "." + str(target.format).lower().lstrip(".")
    kind = replace(target, path=f"any{suffix}").kind
    plan, length = replace(plan, lonlat=kind in registry.JSON_FORMATS), 0
    outputs = {file: os.path.join(folder, _stem(file.path) + suffix) for file in files}
    taken: dict[str, Listed] = {}
    for file, path in outputs.items():
        if (other := taken.setdefault(path.casefold(), file)) is not file:
            raise OptionError(
                f"{other.path} and {file.path} would both become {path}. Convert them to separate "
                "folders, or merge them."
            )
    with blaming(folder, WriteError):
        located(folder).mkdir(exist_ok=True)
    inputs = {located(file.path): file.path for file in files}

    def convert(file: Listed) -> None:
        nonlocal length
        one = replace(target, path=outputs[file])
        _check(one, [file.path, inputs.get(located(one.path), file.path)])
        length += _save(_of_file(file.path, one, plan, show), one, plan)

    for_each(files, convert, "and the rest were converted")
    return length


def _stem(path: str) -> str:
    stem = Path("features" if path == "-" else path).stem
    return Path(stem).stem if is_packed(path, None) and registry.by_suffix(Path(stem)) else stem
