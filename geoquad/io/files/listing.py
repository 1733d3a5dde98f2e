"""The files that some names stand for, and doing one job on each."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from geoquad.errors import GeoquadError, OptionError, ReadError, counted, first_few, warn
from geoquad.io import registry
from geoquad.io.files.open import PathName, blaming, spelled

ALSO_READ = (".kmz",)  # it is told by its content, as a zip

File = TypeVar("File")


class Listed(NamedTuple):
    path: str
    label: str  # its name, or its path if another has the same name
    folders: tuple[str, ...] = ()  # those called `key=value`, between it and the one that was named


def is_folder(name: PathName) -> bool:
    """A File Geodatabase counts as one file."""
    path = Path(spelled(name)).expanduser()
    return spelled(name) != "-" and os.path.isdir(path) and not _is_dataset(path)


def _is_dataset(path: Path) -> bool:
    kind = registry.by_suffix(path)
    if path.is_dir():
        return kind is registry.GEODATABASE
    return kind is not None or path.suffix.lower() in ALSO_READ or starts_as_parquet(path)


def starts_as_parquet(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return registry.by_magic(stream.read(16)) is registry.PARQUET
    return False


def listed(names: Iterable[PathName]) -> list[Listed]:
    """A folder stands for those of its files that geoquad reads, in the order of their paths."""
    files = [x for y in names for x in (_inside(y) if is_folder(y) else [Listed(spelled(y), "")])]
    if not files:
        raise OptionError("no source is given. Name a file or a folder.")
    if [file.path for file in files].count("-") > 1:
        raise OptionError("standard input can be only one of the sources.")
    is_distinct = len({Path(file.path).name for file in files}) == len(files)
    return [x._replace(label=Path(x.path).name if is_distinct else x.path) for x in files]


def _inside(name: PathName) -> list[Listed]:
    deeper: list[str] = []

    def walk(*folders: str) -> Iterator[Listed]:
        for entry in sorted(Path(name, *folders).expanduser().iterdir()):
            if is_hidden(entry.name):
                continue
            if _is_dataset(entry):
                yield Listed(str(Path(name, *folders, entry.name)), "", folders)
            elif entry.is_dir() and "=" in entry.name[1:]:
                yield from walk(*folders, entry.name)
            elif entry.is_dir():
                deeper.append(str(Path(*folders, entry.name)))

    with blaming(spelled(name), ReadError):
        if not (found := list(walk())):
            raise ReadError("it is a folder with no file that geoquad reads. Name the files")
    if deeper:
        passed = f"{counted(len(deeper), 'folder')} in it ({first_few(deeper)})"
        warn(f"{spelled(name)}: ignored {passed}. Name those as sources too.")
    return found


def is_hidden(name: str) -> bool:
    """Excel keeps a ~$ file beside an open workbook, and writers of Parquet their notes under _."""
    if name.startswith("_") and "=" not in name:
        return registry.by_suffix(Path(name)) in (None, registry.PARQUET)
    return name.startswith((".", "~$"))


def for_each(files: Sequence[File], work: Callable[[File], object], outcome: str) -> None:
    """One bad file does not stop the rest. At the end, one error names each that failed."""
    faults: list[GeoquadError] = []
    for file in files:
        try:
            work(file)
        except GeoquadError as error:
            faults.append(error.with_traceback(None))
    if len(files) == len(faults) == 1:
        raise faults[0]
    if faults:
        kind = type(faults[0]) if len(set(map(type, faults))) == 1 else ReadError
        lines = dict.fromkeys(f"\n  {fault}" for fault in faults)
        raise kind(
            f"{len(faults):,} of {counted(len(files), 'file')} failed, {outcome}:{''.join(lines)}"
        )
