"""What geoquad raises and warns."""

import sys
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from importlib import import_module
from itertools import islice
from types import FrameType, ModuleType


class GeoquadError(Exception):
    """Something that the user can fix. The message names the thing, the cause and the cure."""


class OptionError(GeoquadError, ValueError):
    """An argument has a value that cannot be used."""


class GeometryError(GeoquadError, ValueError):
    """A feature or a box cannot be used as it is."""


class CRSError(GeoquadError, ValueError):
    """A coordinate reference system is missing, unknown, or does not fit the coordinates."""


class ReadError(GeoquadError):
    """A file is missing, damaged or ambiguous."""


class WriteError(GeoquadError):
    """A file cannot be written. Nothing was changed."""


class TooLargeError(GeoquadError, MemoryError):
    """A result would not fit in this machine's memory."""


class MissingExtraError(GeoquadError, ImportError):
    """An optional library is not installed. The message says how to get it."""


class GeoquadWarning(UserWarning):
    """geoquad guessed, repaired or left out something."""


# Where it is set, warnings go into this list, for another process to give.
held_warnings: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)


def warn(message: str) -> None:
    """Give a `GeoquadWarning` that points at the first line outside this package."""
    if (held := held_warnings.get()) is not None:
        return held.append(message)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").split(".")[0] == "geoquad":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GeoquadWarning, stacklevel=level)


def needs(module: str, extra: str, package: str | None = None) -> ModuleType:
    """Import `module`, which geoquad's `extra` installs, or say how to install it.

    `package` is what pip calls it, where that is not the module's name.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        library = package or (error.name or module).split(".")[0]
        raise MissingExtraError(
            f"This needs {library}, which is not installed. In a clone of geoquad, run "
            f'pip install ".[{extra}]"; or install it by name: pip install {library}',
            name=library,
        ) from error


def counted(count: int, noun: str) -> str:
    """A count with its noun, for a message: `1 feature`, `1,200 features`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    head = [str(name) for name in islice(names, most + 1)]
    return ", ".join(head[:most]) + (", ..." if len(head) > most else "")
