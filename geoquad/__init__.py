"""What overlaps what, where, and by how much.

The names in `__all__` are the public interface. The modules behind them are not, and are
imported on first use, so that `import geoquad` and `geoquad --help` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geoquad.errors import (
    CRSError,
    GeometryError,
    GeoquadError,
    GeoquadWarning,
    OptionError,
    ReadError,
    TooLargeError,
    WriteError,
)

if TYPE_CHECKING:
    from geoquad.analysis.overlaps import overlaps
    from geoquad.index.quadtree import QuadTree
    from geoquad.io import convert, read, write

__version__ = "0.1.0"

_HOMES = {
    "QuadTree": "index.quadtree",
    "convert": "io",
    "overlaps": "analysis.overlaps",
    "read": "io",
    "write": "io",
}

__all__ = [
    "CRSError",
    "GeometryError",
    "GeoquadError",
    "GeoquadWarning",
    "OptionError",
    "QuadTree",
    "ReadError",
    "TooLargeError",
    "WriteError",
    "convert",
    "overlaps",
    "read",
    "write",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'geoquad' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"geoquad.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
