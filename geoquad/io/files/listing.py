"""The files that some names stand for, and doing one job on each."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from geoquad.errors import GeoquadError, OptionError, ReadError, counted, first_few, warn
from geoquad.io import registry
from geoquad.io.files.open import blaming, spelled

ALSO_READ = (".kmz",)  # it is told by its content, as a zip


class Listed(NamedTuple):
    path: str
    label: str  # its name, or its path if another has the same name


def is_folder(name: Any) -> bool:
    """A File Geodatabase counts as one file."""
    path = Path(spelled(name)).expanduser()
    return spelled(name) != "-" and path.is_dir() and not _is_dataset(path)


def _is_dataset(path: Path) -> bool:
    kind = registry.by_suffix(path)
    if path.is_dir():
        return kind is registry.GEODATABASE
    return kind is not None or path.suffix.lower() in ALSO_READ


def listed(names: Iterable[Any]) -> list[Listed]:
    """A folder stands for those of its files that have a known suffix, in the order of names."""
    paths = [x for name in names for x in (_inside(name) if is_folder(name) else [spelled(name)])]
    if not paths:
        raise OptionError("no source is given. Name a file or a folder.")
    if paths.count("-") > 1:
        raise OptionError("standard input can be only one of the sources.")
    labels = [Path(path).name for path in paths]
    return list(map(Listed, paths, labels if len(set(labels)) == len(labels) else paths))


def _inside(name: Any) -> list[str]:
    with blaming(spelled(name), ReadError):
        # Excel keeps a ~$ file beside a workbook that is open.
        entries = sorted(Path(name).expanduser().iterdir())
        entries = [each for each in entries if not each.name.startswith((".", "~$", "__MACOSX"))]
        if not (found := [str(Path(name, each.name)) for each in entries if _is_dataset(each)]):
            raise ReadError("it is a folder with no file that geoquad reads. Name the files")
    if deeper := [each.name for each in entries if is_folder(each)]:
        passed = f"{counted(len(deeper), 'folder')} in it ({first_few(deeper)})"
        warn(f"{spelled(name)}: passed over {passed}. Name those as sources too.")
    return found


def for_each(files: list[Listed], work: Callable[[Listed], object], outcome: str) -> None:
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
