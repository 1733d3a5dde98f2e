"""The folder beside the output that holds a run's files, and lets a later run take them up."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import IO

from geoquad import __version__
from geoquad.errors import CRSError, GeometryError, OptionError, ReadError, WriteError, needs
from geoquad.io.scan import Scan

RUN_AGAIN = "Check that the disk has room, and run again; finished tasks are kept in {}."


@contextmanager
def scratch_for(output: Path) -> Iterator[Path]:
    """The folder. It stays after a fault that the same command could get past."""
    folder = output.with_name(f".{output.name}.tiles")
    try:
        # What is in it gets unpickled, so it must be no one else's.
        if folder.exists() and os.name == "posix" and folder.lstat().st_uid != os.getuid():
            raise WriteError(f"{folder}: it is another user's. Write the output somewhere else.")
        folder.mkdir(exist_ok=True)
        with (folder / "lock").open("w") as lock:
            _hold(lock, output)
            was_empty = not any(folder.glob("run-*"))
            try:
                yield folder
            except (CRSError, GeometryError, OptionError, ReadError):
                if was_empty:
                    _remove(folder)
                raise
        _remove(folder)
    except (OSError, WriteError) as error:
        if not isinstance(cause := error.__cause__ or error, OSError):
            raise
        reason = os.strerror(cause.errno) if cause.errno else cause
        raise WriteError(
            f"{output}: it could not be written ({reason}). {RUN_AGAIN.format(folder.name)}"
        ) from error


def _hold(lock: IO[str], output: Path) -> None:
    with suppress(ImportError, OSError):  # Windows, and some network file systems, have no locks
        import fcntl

        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WriteError(f"{output}: another run is writing it. Wait for that one.") from None


def _remove(folder: Path) -> None:
    """Under another name, so that a task which is still running can add nothing to it."""
    with suppress(OSError):
        folder = folder.rename(folder.with_name(f"{folder.name}-{secrets.token_hex(4)}"))
    shutil.rmtree(folder, ignore_errors=True)


def new_path(folder: Path) -> Path:
    """A name that no other task has, nor another try of the same one."""
    return folder / secrets.token_hex(12)


def fingerprint(*values: object) -> str:
    """The same only for the same values, and for files that have not been touched since."""
    digest = hashlib.sha256(__version__.encode())
    for part in _parts_of(values):
        digest.update(hashlib.sha256(part).digest())
    return digest.hexdigest()[:24]


def _parts_of(value: object) -> Iterator[bytes]:
    if isinstance(value, Scan):
        yield repr(value.options).encode()
        for fragment in value.fragments:  # nothing tells that a URL or a stream is the same
            yield from _parts_of(fragment.path or secrets.token_hex())
    elif isinstance(value, Mapping | list | tuple):
        yield repr((type(value), len(value))).encode()
        for each in value.items() if isinstance(value, Mapping) else value:
            yield from _parts_of(each)
    elif isinstance(value, str | os.PathLike):
        yield ascii(value).encode()
        yield from _stamps(str(value))
    elif hasattr(value, "__arrow_c_stream__") and not hasattr(value, "shape"):
        yield secrets.token_bytes()
    else:
        try:
            yield needs("cloudpickle", "dask").dumps(value)
        except TypeError:  # it holds an open file
            yield secrets.token_bytes()


def _stamps(name: str) -> Iterator[bytes]:
    """Of a file and its sidecars, or of a folder's files. No program can put a `ctime` back."""
    path = Path(os.path.expanduser(name))
    if name == "-" or (os.path.exists(path) and path.is_fifo()):
        yield secrets.token_bytes()
    elif os.path.exists(name and path):
        beside = path.rglob("*") if path.is_dir() else path.parent.glob(f"{escape(path.stem)}.*")
        for each in sorted({path, *beside}):
            with suppress(OSError):
                about = each.stat()
                yield ascii((each, about.st_size, about.st_mtime_ns, about.st_ctime_ns)).encode()
