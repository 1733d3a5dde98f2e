"""The pieces of a source: files, and what stands in for one. Each can be opened again and again."""

import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import pyarrow as pa

from geoquad._threads import emptying
from geoquad.errors import ReadError
from geoquad.io import jsontext, registry
from geoquad.io.dataset import Request, batch_bytes
from geoquad.io.files.listing import Listed, starts_as_parquet
from geoquad.io.files.open import Container, blaming, local_path, shown
from geoquad.io.registry import Format

HELD_BYTES = 2**27  # of a stream; a longer one waits on disk
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # how a folder's name spells a missing value
_USED_READERS = weakref.WeakSet[pa.RecordBatchReader]()  # each would now pass for an empty source


@dataclass(frozen=True, eq=False)
class Fragment:
    name: str  # for messages
    label: str = ""  # its `source_file` in a merge
    folders: tuple[str, ...] = ()  # the `key=value` ones that it is in
    path: str | None = None  # if it is local
    content: Callable[[], Path] | None = None  # a copy, for what has no file that can be read twice
    format: Format | None = None  # where neither its name nor its content need tell
    stream: Callable[[], IO[bytes] | pa.RecordBatchReader] | None = None  # in place of any file

    @property
    def keys(self) -> dict[str, str | None]:
        pairs = (name.split("=", 1) for name in self.folders)
        return {unquote(key): None if x == NO_PARTITION else unquote(x) for key, x in pairs}

    @property
    def is_parquet(self) -> bool:
        """By its name. Spark and Hive may give their files no suffix."""
        name = Path(self.path or self.name)
        kind = self.format or registry.by_suffix(name)
        return kind is registry.PARQUET or (kind is None and starts_as_parquet(name.expanduser()))

    def binary(self) -> IO[bytes]:
        """A file as it is stored."""
        return self.stream() if self.stream else local_path(str(self.path)).open("rb")

    @contextmanager
    def opened(self, request: Request) -> Iterator[Container]:
        """Errors inside the block are put down to it."""
        name = Path(self.path or self.name)
        with (
            blaming(self.name, ReadError),
            tempfile.TemporaryDirectory(prefix="geoquad-") as scratch,
        ):
            request = replace(request, name=self.name, scratch=Path(scratch), stream=self.stream)
            if not self.stream:
                path = self.content() if self.content else local_path(str(self.path))
                request = replace(request, path=path)
            yield Container(request, name.stem, self.format or registry.by_suffix(name))


def of_file(file: Listed) -> Fragment:
    def copy(to: IO[bytes]) -> None:
        if file.path != "-":
            with open(os.path.expanduser(file.path), "rb") as pipe:
                shutil.copyfileobj(pipe, to)
        elif hasattr(sys.stdin, "buffer"):
            shutil.copyfileobj(sys.stdin.buffer, to)
        else:
            to.write(sys.stdin.read().encode())

    name = "standard input" if file.path == "-" else shown(file.path)
    with blaming(name, ReadError):
        is_local = name == file.path
        is_pipe = file.path == "-" or (is_local and Path(os.path.expanduser(name)).is_fifo())
    return Fragment(name, file.label, file.folders, file.path, _Copy(copy) if is_pipe else None)


def of_geojson(source: object, name: str) -> Fragment:
    def plain(value: object) -> object:
        value = getattr(value, "__geo_interface__", value)
        if isinstance(value, list | tuple):
            return [plain(each) for each in value]
        if not isinstance(value, Mapping):
            return value
        nested = ("features", "geometry", "geometries")
        return {key: plain(each) if key in nested else each for key, each in value.items()}

    def write(to: IO[bytes]) -> None:
        to.write(jsontext.dumps(plain(source)))

    return Fragment(name, content=_Copy(write), format=registry.GEOJSON)


def of_arrow(source: object, name: str) -> Fragment:
    return Fragment(name, format=registry.ARROW, stream=_Replay(source))


def of_frame(frame: object, name: str) -> Fragment:
    return Fragment(name, format=registry.FRAME, stream=lambda: frame)


class _Copy:
    """A temporary file, which is written when it is first asked for, and goes when this does."""

    def __init__(self, write: Callable[[IO[bytes]], None]) -> None:
        self._write, self._lock = write, threading.Lock()
        self._path: Path | None = None
        self._is_whole = False

    def __call__(self) -> Path:
        with self._lock:
            if self._path is None:
                folder = tempfile.mkdtemp(prefix="geoquad-")
                weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
                self._path = Path(folder, "piped")
                with self._path.open("wb") as file:
                    self._write(file)
                self._is_whole = True
        if not self._is_whole:
            raise ReadError("it failed part of the way, and is read only once. Start it again")
        return self._path


class _Replay:
    """An Arrow stream from its start, as often as asked, though its producer is read once."""

    def __init__(self, source: object) -> None:
        self._held = held = list[pa.Table]()

        def drain(file: IO[bytes]) -> None:
            if isinstance(source, pa.Table):
                return held.append(source)
            if isinstance(source, pa.RecordBatchReader):
                if source in _USED_READERS:
                    raise ReadError(
                        "its Arrow reader has been read already. To use one more than once, "
                        "give reader.read_all() or geoquad.scan(reader) in its place"
                    )
                _USED_READERS.add(source)
            is_in_memory = hasattr(source, "estimated_size")  # a Polars frame
            try:
                with pa.RecordBatchReader.from_stream(source) as reader:
                    table = _held_or_written(reader, file, is_in_memory)
            except (pa.ArrowException, OSError) as error:
                cause = str(error).strip().partition("\n")[0]
                raise ReadError(f"its Arrow stream failed ({cause})") from error
            held.extend([] if table is None else [table])

        self._file = _Copy(drain)

    def __call__(self) -> pa.RecordBatchReader:
        path = self._file()
        return self._held[0].to_reader() if self._held else pa.ipc.open_stream(pa.OSFile(str(path)))


def _held_or_written(
    reader: pa.RecordBatchReader, file: IO[bytes], is_in_memory: bool
) -> pa.Table | None:
    from geoquad.io.formats.arrow import in_batches

    batches, size = [], 0
    for batch in reader:
        batches.append(batch)
        size += batch_bytes(batch)
        if size > HELD_BYTES and not is_in_memory:
            break
    else:
        return pa.Table.from_batches(batches, reader.schema)

    tables = in_batches(reader.schema, chain(emptying(batches), reader))
    with pa.ipc.new_stream(file, (first := next(tables)).schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return None
