"""Zip and gzip files, unpacked into a private folder within the limits."""

import gzip
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from geoquad.errors import ReadError, first_few
from geoquad.io import registry
from geoquad.io.files import input_limits

BLOCK = 2**20
DAMAGE = zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, ValueError
# Archives often carry these as notes on their real data, or copies of it. Each kind counts only
# where there is no file of a kind before it.
WEAK_SUFFIXES = (".json", ".csv", ".tsv")
WEAKER_SUFFIXES = (".gml", ".gpx", ".mif", ".tab", ".esrijson", ".jsonfg")
WEAKEST_SUFFIXES = (".xlsx", ".xlsm")


@contextmanager
def unpacking() -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise ReadError(
            f"the archive is damaged or cut short ({error}). Copy or download it again"
        ) from None


def gunzip(path: Path, target: Path) -> None:
    with unpacking(), path.open("rb") as packed, target.open("wb") as out:
        stream = gzip.GzipFile(fileobj=packed)
        while block := stream.read(BLOCK):
            out.write(block)
            input_limits.check_expansion(out.tell(), packed.tell())


def _members(archive: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    if len(archive.infolist()) > input_limits.ARCHIVE_MEMBERS:
        raise ReadError(
            f"it has over {input_limits.ARCHIVE_MEMBERS:,} files. Unpack the ones you need"
        )
    found = {}
    for entry in archive.infolist():
        name = PurePosixPath(entry.filename.replace("\\", "/"))
        hidden = "__MACOSX" in name.parts or name.name.startswith(".")
        if name.name and not hidden and not entry.filename.endswith(("/", "\\")):
            if name in found:
                raise ReadError(f"it holds {name} twice. Zip the files again")
            found[name] = entry
    return found


def zipped_datasets(path: Path) -> dict[str, PurePosixPath]:
    """The files and geodatabases in a zip that can be read, by the shortest name that is unique."""
    with unpacking(), zipfile.ZipFile(path) as archive:
        members = _members(archive)
    input_limits.check_expansion(sum(x.file_size for x in members.values()), path.stat().st_size)
    found = list(dict.fromkeys(n.parent for n in members if n.parent.suffix.lower() == ".gdb"))
    found += [name for name in members if (kind := registry.by_suffix(name)) and kind.reader]
    for suffixes in WEAKEST_SUFFIXES, WEAKER_SUFFIXES, WEAK_SUFFIXES:
        found = [name for name in found if name.suffix.lower() not in suffixes] or found
    if not found:
        raise ReadError(
            f"it holds no .shp or other file that geoquad reads, only: {first_few(members)}. "
            "Unpack it and name the file you need"
        )
    stems = [name.stem for name in found]
    unique = len(set(stems)) == len(stems)
    return {name.stem if unique else str(name): name for name in found}


def unzip(path: Path, dataset: PurePosixPath, target: Path) -> Path:
    """Unpack one dataset. Names in the archive never decide where a file goes."""
    with unpacking(), zipfile.ZipFile(path) as archive:
        members = _members(archive)
        if dataset not in members:
            target.mkdir()
            wanted = {
                target / name.name: entry
                for name, entry in members.items()
                if name.parent == dataset and ":" not in name.name
            }
        else:
            wanted = {target: members[dataset]}
        if kind := registry.by_suffix(target):
            folded = {str(name).casefold(): entry for name, entry in members.items()}
            for suffix in kind.sidecars:
                part = dataset.with_suffix(suffix)
                if entry := members.get(part) or folded.get(str(part).casefold()):
                    wanted[target.with_suffix(suffix)] = entry
        packed = min(sum(each.compress_size for each in wanted.values()), path.stat().st_size)
        input_limits.check_expansion(sum(each.file_size for each in wanted.values()), packed)
        for place, entry in wanted.items():
            with unpacked(archive, entry) as stream, place.open("wb") as out:
                shutil.copyfileobj(stream, out, BLOCK)
    return target


def unpacked(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & 1:
        raise ReadError("it needs a password. Unpack it yourself")
    # zipfile holds a member to its declared size as it inflates only with these two methods.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ReadError("it is not packed with the usual method, deflate. Unpack it yourself")
    return archive.open(entry)
