"""The parts that workers write, and the file or the folder that they become."""

import os
import pickle
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from geoquad.errors import WriteError, held_warnings
from geoquad.io import registry
from geoquad.io.dataset import Dataset, unused
from geoquad.io.files.atomic import check_place, located
from geoquad.io.files.open import blaming, spelled
from geoquad.io.frames import column_of
from geoquad.io.save import Target, save
from geoquad.layer.report import Report
from geoquad.options import Options
from geoquad.results.result import Result
from geoquad.run.batched import Run
from geoquad.run.deliver import Description, as_batch, with_rows, written
from geoquad.run.plans import Part, Rows, Totals
from geoquad.tiled.scratch import new_path

PART = re.compile(r"part-\d+\.parquet")


@dataclass(frozen=True)
class TiledTarget(Target):
    is_folder: bool = False

    @classmethod
    def of(cls, output: str | os.PathLike[str] | Target, overwrite: bool) -> Self:
        given = output if isinstance(output, Target) else Target(output, overwrite=overwrite)
        name = spelled(given.path)
        is_folder = name.endswith(("/", os.sep))
        if not is_folder and registry.by_suffix(Path(name)) is not registry.PARQUET:
            raise WriteError(
                f"{name}: a tiled run writes GeoParquet. Name a file that ends in .parquet, or a "
                "folder with a / at its end."
            )
        overwrite, geometry = given.overwrite, given.geometry
        return cls(name, "parquet", overwrite=overwrite, geometry=geometry, is_folder=is_folder)

    @property
    def place(self) -> Path:
        return located(self.path)

    def check(self, inputs: Iterable[object] = ()) -> None:
        place, paths = self.place, [x for x in inputs if isinstance(x, str | os.PathLike)]
        if not (self.is_folder and place.is_dir()):
            check_place(self.path, inputs=paths, overwrite=self.overwrite)
        with blaming(self.name, WriteError):
            if any(place.is_relative_to(x) or place in x.parents for x in map(located, paths)):
                raise WriteError("it holds an input, or is in one. Write it somewhere else")
            if self.is_folder and place.exists() and (names := os.listdir(place)):
                if not all(map(PART.fullmatch, names)):
                    raise WriteError("it holds files that are no parts. Name a new folder")
                if not self.overwrite:
                    raise WriteError("it exists. Use --overwrite to replace it")


class _Written(NamedTuple):
    path: Path
    length: int


def publish(run: Run, plan: Rows | Totals[Part], target: TiledTarget, folder: Path) -> Description:
    """The output appears only when it is whole."""

    def parts() -> Iterator[_Written]:
        count = 0
        for part in run.results(plan, partial(_write, target, folder, run.stream.in_thread)):
            count += 1
            yield part
        run.description["tiles"] = count

    if not target.is_folder:
        batches = (pickle.loads(part.path.read_bytes()) for part in with_rows(parts()))
        options = replace(run.options, output=replace(target, within=folder))
        written(batches, run.description, options)
        return run.description
    done, whole = list(with_rows(parts())), folder / "whole"
    whole.mkdir(exist_ok=True)
    for k, part in enumerate(done):
        if not (path := whole / f"part-{k:0{len(str(len(done)))}}.parquet").exists():
            part.path.rename(path)  # or else a run that was stopped got this far
    target.check()
    if (place := target.place).exists():
        shutil.copymode(place, whole)
        place.rename(old := new_path(folder))
        try:
            whole.rename(place)
        finally:
            if not place.exists():
                old.rename(place)
    else:
        whole.rename(place)
    return run.description


def _write(
    target: TiledTarget, folder: Path, options: Options, result: Result, report: Report
) -> _Written:
    """As GeoParquet for a folder. For a file, as the batch that its writer takes."""
    data, path = _indexed(result, report, options), new_path(folder)
    if not target.is_folder:
        path.write_bytes(pickle.dumps(data, pickle.HIGHEST_PROTOCOL))
        return _Written(path, data.length)
    before = held_warnings.set(said := list[str]())
    try:
        save([data], Target(path, "parquet"))
    finally:
        held_warnings.reset(before)
    for message in said:
        report.say(message.replace(str(path), target.name))
    return _Written(path, data.length)


def _indexed(result: Result, report: Report, options: Options) -> Dataset:
    """With the index of a result that has one, as the rows' order no longer tells it."""
    data = as_batch(replace(result, index=pd.RangeIndex(len(result))), report, options)
    if (index := result.index) is not None:
        for level, name in reversed(list(enumerate(index.names))):
            stored = unused(f"__index_level_{level}__" if name is None else str(name), data.columns)
            values = column_of(pd.Series(index.get_level_values(level)))
            data.columns = {stored: values, **data.columns}
            data.index = {stored: None if name is None else str(name), **data.index}
    return data
