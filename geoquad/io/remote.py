"""GeoParquet behind a URL, a range at a time. Only `scan` comes here.

A URL's query may be a credential. It stays inside the functions that fetch, and no library's
message is passed on, as those quote it.
"""

import io
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from geoquad.errors import OptionError, ReadError, needs
from geoquad.io import registry
from geoquad.io.files.listing import is_hidden
from geoquad.io.files.open import shown
from geoquad.io.fragments import Fragment

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

URL = re.compile(r"(https?|s3|gs|gcs)://", re.I)
PAUSES = (0.2, 1, 3)  # seconds before each new try
PATIENCE = 60  # seconds of silence, after which a connection counts as dropped
PASSING = (408, 429)  # the refusals of HTTP that another try may get past, as it may any 5xx
NO_RANGES = "its server does not send parts of a file. Download it, and give the copy's path"

Answer = TypeVar("Answer")


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(URL.match(source))


def fragments_at(url: str, filesystem: object) -> tuple[list[Fragment], bool]:
    """The files there, and whether it is a folder. HTTP has no folders."""
    name = shown(url)
    try:
        files, path = _located(url, filesystem)
        is_file = URL.match(url) and url.lower().startswith("http")
        if is_file or not _tried(partial(files.isdir, path)):
            return [_fragment(files, path, name, ())], False
        found = []
        for each in sorted(map(PurePosixPath, _tried(partial(files.find, path)))):
            *folders, last = inside = each.relative_to(files._strip_protocol(path)).parts
            is_ours = all("=" in x[1:] for x in folders) and not any(map(is_hidden, inside))
            if is_ours and (registry.by_suffix(each) is registry.PARQUET or "." not in last):
                inner = "/".join([name.rstrip("/"), *inside])
                found.append(_fragment(files, str(each), inner, tuple(folders)))
        if not found:
            raise ReadError("it is a folder with no GeoParquet files. Check the address")
    except ReadError as error:
        raise ReadError(f"{name}: {error}.") from None
    return found, True


def _located(url: str, filesystem: object) -> tuple["AbstractFileSystem", str]:
    fsspec = needs("fsspec", "remote")
    if filesystem is None and url.lower().startswith("http"):
        timeout = needs("aiohttp", "remote").ClientTimeout(connect=PATIENCE, sock_read=PATIENCE)
        # A signature holds only for the address as it is spelled.
        settings = {"client_kwargs": {"timeout": timeout, "trust_env": True}, "encoded": "%" in url}
        return fsspec.filesystem("http", **settings), url
    if isinstance(filesystem, fsspec.AbstractFileSystem):
        return filesystem, url
    from fsspec.implementations.arrow import ArrowFSWrapper
    from pyarrow.fs import FileSystem

    if filesystem is None:
        filesystem, url = _tried(partial(FileSystem.from_uri, url))
    elif not isinstance(filesystem, FileSystem):
        kind = type(filesystem).__name__
        raise OptionError(f"filesystem must be one of pyarrow's or fsspec's, not {kind}.")
    elif is_url(url):
        url = urlsplit(url).netloc + urlsplit(url).path
    return ArrowFSWrapper(filesystem), url


def _fragment(
    files: "AbstractFileSystem", path: str, name: str, folders: tuple[str, ...]
) -> Fragment:
    if registry.by_suffix(PurePosixPath(name)) not in (None, registry.PARQUET):
        raise ReadError("only GeoParquet is read from there. Download it, and give the copy's path")
    return Fragment(name, name, folders, format=registry.PARQUET, stream=lambda: _File(files, path))


class _File(io.RawIOBase):
    """Each read is one request for just those bytes."""

    def __init__(self, files: "AbstractFileSystem", path: str) -> None:
        from fsspec.implementations.arrow import ArrowFSWrapper

        how = {"seekable": True} if isinstance(files, ArrowFSWrapper) else {}
        self._fetch, self._at = partial(files.cat_file, path, **how), 0
        if (size := _tried(partial(files.size, path))) is None:
            raise ReadError(NO_RANGES)
        self._size = int(size)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1, /) -> bytes:
        start, stop = self._at, self._size if size < 0 else min(self._at + size, self._size)

        def fetch() -> bytes:
            content: bytes = self._fetch(start=start, end=stop)
            if len(content) > stop - start:
                raise ReadError(NO_RANGES)
            if len(content) < stop - start:
                raise ConnectionError
            return content

        self._at = max(start, stop)
        return _tried(fetch) if start < stop else b""


def _tried(request: Callable[[], Answer]) -> Answer:
    for pause in (*PAUSES, None):
        try:
            return request()
        except ReadError:
            raise
        except Exception as error:  # the clients' errors share no base class
            cause = error.__cause__ or error
            status, kind = getattr(cause, "status", None), type(cause)
        if isinstance(status, int) and 400 <= status < 500 and status not in PASSING:
            raise ReadError(f"the server answers {status}. Check the address, and any signature")
        if issubclass(kind, FileNotFoundError | PermissionError):
            raise ReadError("there is no such file, or no right to it. Check the address and keys")
        if pause is not None:
            time.sleep(pause)
    raise ReadError(
        f"it could not be fetched in {len(PAUSES) + 1} tries ({status or kind.__name__}). Check "
        "the connection and any keys, or download it"
    )
