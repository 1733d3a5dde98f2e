"""From a name to a layer: find the local file, tell its format, unpack it and choose a layer."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from geoquad.errors import GeoquadError, OptionError, ReadError, first_few
from geoquad.io import registry
from geoquad.io.dataset import MOST_LISTED, Request
from geoquad.io.files import archives, input_limits
from geoquad.io.files.sniff import format_of
from geoquad.io.registry import Format

REMOTE = re.compile(r"[a-z][a-z0-9+]+://|/vsi", re.I)

PathName = str | os.PathLike[str]


def spelled(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"Expected the path of a file, not {type(path).__name__}.")
    name = os.fsdecode(path)
    if not name or "\0" in name:
        raise OptionError(f"{name!r} is not the path of a file.")
    return name


def shown(name: str) -> str:
    """For messages: a URL without its query or password, which may be secret."""
    return re.sub(r"(?<=://)[^/]*@", "", re.split("[?#]", name)[0]) if REMOTE.match(name) else name


@contextmanager
def blaming(name: str, kind: type[GeoquadError]) -> Iterator[None]:
    """Put the file's name before any error, and turn the system's errors into ours."""
    name = shown(name)
    try:
        yield
    except GeoquadError as error:
        public = next(each for each in type(error).__mro__ if each.__module__ == "geoquad.errors")
        raise public(f"{name}: {str(error).rstrip('.')}.") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise kind(f"{name}: {error.strerror or error}.") from error
    except RecursionError:
        raise kind(f"{name}: {input_limits.too_deep()}.") from None
    except UnicodeError as error:
        raise kind(f"{name}: it has text that is not valid Unicode ({error}).") from None


class Container:
    """A file that is ready to be read, a layer at a time."""

    def __init__(self, request: Request, stem: str, suffixed: Format | None) -> None:
        self.stem = stem
        self.format = suffixed if suffixed and request.stream else format_of(request.path, suffixed)
        if self.format is registry.GZIP:
            inner = request.private_path()
            archives.gunzip(request.path, inner)
            request = replace(request, path=inner)
            self.format = format_of(inner, registry.by_suffix(Path(stem)))
            self.stem = Path(stem).stem
            if self.format in (registry.GZIP, registry.ZIP):
                raise ReadError("it is an archive inside an archive. Unpack it yourself")
        self.request = request
        self._zipped: dict[str, PurePosixPath] = {}
        if self.format is registry.ZIP:
            self._zipped = archives.zipped_datasets(request.path)

    def _member(self, name: str) -> "Container":
        member = self._zipped[name]
        private = self.request.private_path(member.suffix.lower())
        path = archives.unzip(self.request.path, member, private)
        if format_of(path, registry.by_suffix(member)) in (registry.ZIP, registry.GZIP):
            raise ReadError(f"{member} is an archive inside an archive. Unpack it yourself")
        return Container(replace(self.request, path=path), member.stem, registry.by_suffix(member))

    def layers(self) -> dict[str, tuple["Container", str | None, bool]]:
        """For each layer's name: the file that has it, its name there, and if it has geometry."""
        if self.format.lister:
            listed = registry.handler(self.format.lister)(self.request)
            return {name or self.stem: (self, name, spatial) for name, spatial in listed.items()}
        if not self._zipped:
            return {self.stem: (self, None, True)}
        found: dict[str, tuple[Container, str | None, bool]] = {}
        for name, member in self._zipped.items():
            if not getattr(registry.by_suffix(member), "lister", None):
                found[name] = (self, name, True)
                continue
            prefix = f"{name}/" if len(self._zipped) > 1 else ""
            for key, (holder, inner, spatial) in self._member(name).layers().items():
                found[prefix + key if inner else name] = holder, inner, spatial
        return found

    @property
    def has_layers(self) -> bool:
        return bool(self._zipped) or any(name for _, name, _ in self.layers().values())

    def find(self, layer: str | None) -> tuple[Request, Format]:
        """The request that reads a layer, and the format of the file that holds it."""
        layers = self.layers()
        holder, name, _ = layers[_choose({key: each[2] for key, each in layers.items()}, layer)]
        if holder._zipped and name is not None:
            return holder._member(name).find(None)
        return replace(holder.request, layer=name), holder.format


def local_path(given: str) -> Path:
    path = Path(os.path.expanduser(given)).absolute()
    if not os.path.exists(path) and REMOTE.match(given):
        raise ReadError(
            "only local files are read. Download it, and give the copy's path; or for GeoParquet, "
            "pass geoquad.scan(url)"
        )
    if not path.exists():
        raise ReadError("there is no such file. Check the path")
    if not (path.is_file() or path.is_dir()):
        raise ReadError("it is not a file. Check the path")
    return path


def _choose(layers: dict[str, bool], wanted: str | None) -> str:
    listed = first_few(layers, MOST_LISTED)
    if not layers:
        raise ReadError("it has no layers of features. Check that it is the right file")
    if wanted is None:
        # Tables without geometry, such as the styles that QGIS saves, don't make a file ambiguous.
        candidates = [name for name, spatial in layers.items() if spatial] or list(layers)
        if len(candidates) > 1:
            raise ReadError(f"it has {len(layers)} layers: {listed}. Choose one with --layer")
        return candidates[0]
    if wanted in layers:
        return wanted
    loose = str(wanted).casefold()
    alike = [name for name in layers if name.casefold() in (loose, loose.removesuffix(".shp"))]
    if len(alike) != 1:
        raise ReadError(f"it has no layer {wanted!r}. Its layers are: {listed}")
    return alike[0]
