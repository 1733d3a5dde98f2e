"""The folder beside the output that holds a run's files, and lets a later run take them up."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from geoquad._arrays import Floats
from geoquad.errors import CRSError, GeometryError, OptionError, ReadError, WriteError
from geoquad.io.files.atomic import staged


class Piece(NamedTuple):
    """One row group of a scratch file."""

    path: str
    group: int
    size: int  # in bytes
    rows: int = 0  # counted only for the output


class Stored:
    """An array that tasks read from disk, as a copy in each would swamp the scheduler."""

    def __init__(self, path: Path, array: Floats) -> None:
        self.path, (self.length, self.width) = path, array.shape
        with atomic_stream(path) as stream:
            stream.write(array.astype(float).tobytes())

    def __len__(self) -> int:
        return self.length

    def load(self) -> Floats:
        return np.fromfile(self.path).reshape(self.length, self.width)


@contextmanager
def scratch_for(output: Path) -> Iterator[Path]:
    """The folder. It stays after a fault that the same command could get past."""
    folder = output.with_name(f".{output.name}.tiles")
    try:
        folder.mkdir(exist_ok=True)
        with (folder / "lock").open("w") as lock:
            _hold(lock, output)
            try:
                yield folder
            except (CRSError, GeometryError, OptionError, ReadError):
                if not any(folder.glob("run-*/answer-*")):
                    shutil.rmtree(folder, ignore_errors=True)
                raise
        shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise WriteError(
            f"{output}: it could not be written ({cause}). Check that the disk has room, and run "
            f"again; finished tiles are kept in {folder.name}."
        ) from error


def _hold(lock: Any, output: Path) -> None:
    with suppress(ImportError, OSError):  # Windows, and some network file systems, have no locks
        import fcntl

        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WriteError(f"{output}: another run is writing it. Wait for that one.") from None


def run_folder(scratch: Path, digest: str) -> Path:
    """The folder for these inputs and options. Those for any others are removed."""
    folder = scratch / f"run-{digest}"
    for other in set(scratch.glob("run-*")) - {folder}:
        shutil.rmtree(other, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    return folder


@contextmanager
def atomic_stream(path: Path) -> Iterator[BinaryIO]:
    """A stream whose file appears only when complete, even if two workers write it at once."""
    with staged(path, "", overwrite=True, sync=False) as draft, draft.open("wb") as stream:
        yield stream


def writer(stream: BinaryIO, schema: pa.Schema) -> pq.ParquetWriter:
    """Scratch is read once or twice, so packing it would cost more time than it saves."""
    return pq.ParquetWriter(
        stream, schema, compression="none", use_dictionary=False, write_statistics=False
    )


def save(path: Path, table: pa.Table) -> Piece:
    with atomic_stream(path) as stream, writer(stream, table.schema) as file:
        file.write_table(table, max(len(table), 1))
    return Piece(str(path), 0, table.nbytes)


def load(pieces: Sequence[Piece], columns: list[str] | None = None) -> pa.Table:
    tables = []
    for piece in pieces:
        with open(piece.path, "rb") as stream:
            file = pq.ParquetFile(stream)
            tables.append(file.read_row_group(piece.group, columns, use_threads=False))
    return pa.concat_tables(tables)


def recalled(path: Path) -> Any:
    """What a finished task returned, or None."""
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.with_suffix(".json").read_bytes())
    return None


def recorded(work: Callable[..., Any], path: Path, *arguments: Any) -> Any:
    """Run `work(path, *arguments)`, with `Stored` ones loaded, and record its result."""
    if not path.parent.is_dir():
        raise WriteError(
            f"a worker cannot see {path.parent}. Put the output on a file system that all the "
            "workers share, under the same path."
        )
    text = json.dumps(work(path, *(x.load() if isinstance(x, Stored) else x for x in arguments)))
    with atomic_stream(path.with_suffix(".json")) as stream:
        stream.write(text.encode())
    return json.loads(text)
