"""Outputs appear whole or not at all: each is written in a hidden folder, then renamed."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from geoquad.errors import OptionError, WriteError
from geoquad.io import registry
from geoquad.io.files.open import REMOTE, PathName, blaming, spelled
from geoquad.io.registry import Format

EXISTS = "{} exists. Use --overwrite to replace it"


def located(path: PathName) -> Path:
    """Where an output really goes. A link is written through, as a shell would."""
    return Path(os.path.realpath(os.path.expanduser(spelled(path))))


def is_packed(path: PathName, format: str | None) -> bool:
    return any(each.lower().endswith(".gz") for each in (spelled(path), str(format)))


def output_format(path: PathName, format: str | None) -> Format:
    """For a gzipped output, the format inside."""
    name = spelled(path)
    if format is not None:
        spelling = "." + str(format).lower().lstrip(".").removesuffix(".gz")
        found = next((each for each in registry.WRITABLE if spelling in each.suffixes), None)
        if found is None:
            known = ", ".join(each.name for each in registry.WRITABLE)
            raise OptionError(f"{format!r} is not a format that geoquad writes: {known}.")
    else:
        spelling = Path(name.lower().removesuffix(".gz")).suffix
        found = registry.GEOJSON if name == "-" else registry.by_suffix(Path(f"any{spelling}"))
    if found is None or found.writer is None or spelling == ".xlsm":
        known = ", ".join(each.suffixes[0] for each in registry.WRITABLE)
        raise WriteError(f"{name}: geoquad writes no format with that suffix. Use one of {known}.")
    if is_packed(path, format) and found not in registry.TEXT_FORMATS:
        raise WriteError(f"{name}: only GeoJSON and CSV are gzipped. Leave out the .gz.")
    if found is registry.SHAPEFILE and Path(name).suffix.lower() != ".shp":
        raise WriteError(f"{name}: a shapefile is several files. Use .shp, or --format zip.")
    return found


def shapefile_parts(path: Path) -> list[Path]:
    """The files that make up the shapefile at `path`, with suffixes in any letter case."""

    def is_part(other: Path) -> bool:
        stem, ending = other.name[: len(path.stem)], other.name[len(path.stem) :]
        if (
            stem.casefold() != path.stem.casefold()
            or ending.lower() not in registry.SHAPEFILE_PARTS
        ):
            return False
        # Where the file system ignores case, `Roads.shp` is `roads.shp`.
        ours = other.with_name(path.stem + ending)
        return stem == path.stem or (ours.exists() and ours.name not in names)

    names = {each.name for each in path.parent.iterdir()}
    return list(filter(is_part, (path.with_name(name) for name in sorted(names))))


def _files_of(path: Path) -> list[Path]:
    if path.suffix.lower() == ".shp" and path.parent.is_dir():
        return shapefile_parts(path)
    return [path] if path.exists() else []


def check_place(path: PathName, *, inputs: Iterable[object] = (), overwrite: bool = False) -> None:
    """Raise now if no file may be written at `path`, or if it would replace an input."""
    name, target = spelled(path), located(path)
    with blaming(name, WriteError):
        if not target.parent.is_dir():
            if REMOTE.match(name):
                raise WriteError("only local files are written. Give a path on this machine")
            raise WriteError("its folder does not exist. Make the folder first")
        if target.exists() and not target.is_file():
            raise WriteError("it is a folder or a device. Name a file, or - for standard output")
        replaced = _files_of(target)
        for source in inputs:
            if isinstance(source, str | os.PathLike) and _touches(source, target, replaced):
                raise WriteError("it is an input, and inputs are never changed. Use another name")
        if replaced and not overwrite:
            raise WriteError(EXISTS.format("it" if target.exists() else replaced[0].name))
        if not all(os.access(each, os.W_OK) for each in (target.parent, *replaced)):
            raise WriteError("there is no permission to write there. Choose another place")


def _touches(source: PathName, target: Path, replaced: list[Path]) -> bool:
    if spelled(source) == "-":
        with suppress(OSError, ValueError, AttributeError):
            piped = os.fstat(sys.stdin.fileno())
            return any(os.path.samestat(piped, each.stat()) for each in replaced)
        return False
    origin = located(source)
    if origin.is_dir():
        return origin.suffix.lower() == ".gdb" and origin in target.parents
    read = _files_of(origin) + _files_of(Path(spelled(source)).absolute())
    return any(
        one.samefile(other) for one in read for other in replaced if one.exists() and other.exists()
    )


@contextmanager
def atomic_file(path: PathName, *, overwrite: bool = False) -> Iterator[Path]:
    """A temporary path, whose file is renamed to `path` if the block ends without an error."""
    check_place(path, overwrite=overwrite)
    suffix = Path(spelled(path)).suffix.lower()
    with blaming(spelled(path), WriteError), staged(located(path), suffix, overwrite) as draft:
        yield draft


@contextmanager
def staged(
    target: Path, suffix: str, overwrite: bool, within: Path | None = None
) -> Iterator[Path]:
    """A draft that replaces `target` if the block ends well."""
    with draft_folder(target, within) as folder:
        draft = folder / f"draft{suffix}"
        yield draft
        for each in folder.iterdir():
            # A full disk may show only when the data is flushed.
            with each.open("rb+") as file:
                os.fsync(file.fileno())
        if not overwrite and _files_of(target):
            raise WriteError(EXISTS.format("it"))
        if suffix == ".shp":
            _swap_parts(draft, target)
        else:
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)


@contextmanager
def draft_folder(target: Path, within: Path | None = None) -> Iterator[Path]:
    """A hidden folder on the target's file system, so that a rename from it is no copy."""
    # Not `mkdtemp`: on Windows its folder is private, and a file that is made there stays so.
    folder = (within or target.parent) / f".geoquad-{secrets.token_hex(6)}"
    folder.mkdir()
    try:
        if target.exists() and os.name == "posix":  # the draft of a private file is private too
            folder.chmod(folder.stat().st_mode & ~0o077)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _swap_parts(draft: Path, target: Path) -> None:
    """Replace a shapefile's parts. The .shp leaves first and arrives last, so none sees a mix."""
    spell = str.upper if target.suffix.isupper() else str.lower
    old = sorted(shapefile_parts(target), key=lambda part: part.suffix.lower() != ".shp")
    sidecars = [part for part in shapefile_parts(draft) if part != draft]
    moves = [(part, draft.with_name(f"old-{part.name}")) for part in old]
    moves += [(part, target.with_suffix(spell(part.suffix))) for part in sidecars]
    moves.append((draft, target))
    # Signals are raised in the main thread, which waits here until all is in place or put back.
    with ThreadPoolExecutor(1) as other:
        other.submit(_move_all, moves).result()


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    for done, (origin, place) in enumerate(moves):
        try:
            os.replace(origin, place)
        except OSError:
            for home, away in reversed(moves[:done]):
                os.replace(away, home)
            raise


@contextmanager
def piped(suffix: str) -> Iterator[Path]:
    """A temporary path, whose file goes to standard output if the block ends without an error."""
    with tempfile.TemporaryDirectory(prefix="geoquad-") as folder:
        draft = Path(folder) / f"draft{suffix}"
        yield draft
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            with draft.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:  # a notebook takes only text
            sys.stdout.write(draft.read_text(encoding="utf-8"))
