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
    MissingExtraError,
    OptionError,
    ReadError,
    TooLargeError,
    WriteError,
)

if TYPE_CHECKING:
    from geoquad.analysis.apportion import apportion
    from geoquad.analysis.check import check
    from geoquad.analysis.coverage import coverage
    from geoquad.analysis.encounters import encounters
    from geoquad.analysis.flatten import flatten
    from geoquad.analysis.near import near
    from geoquad.analysis.overlaps import overlaps
    from geoquad.analysis.overlay import overlay
    from geoquad.analysis.resolve import resolve
    from geoquad.index.quadtree import QuadTree
    from geoquad.io import convert, read, write
    from geoquad.viz.explore import explore
    from geoquad.viz.plot import plot
    from geoquad.viz.report.page import report

__version__ = "0.1.0"

_HOMES = {
    "QuadTree": "index.quadtree",
    "convert": "io",
    "apportion": "analysis.apportion",
    "check": "analysis.check",
    "coverage": "analysis.coverage",
    "encounters": "analysis.encounters",
    "flatten": "analysis.flatten",
    "near": "analysis.near",
    "overlaps": "analysis.overlaps",
    "overlay": "analysis.overlay",
    "resolve": "analysis.resolve",
    "read": "io",
    "write": "io",
    "explore": "viz.explore",
    "plot": "viz.plot",
    "report": "viz.report.page",
}

__all__ = [
    "CRSError",
    "GeometryError",
    "GeoquadError",
    "GeoquadWarning",
    "MissingExtraError",
    "OptionError",
    "QuadTree",
    "ReadError",
    "TooLargeError",
    "WriteError",
    "apportion",
    "check",
    "convert",
    "coverage",
    "encounters",
    "explore",
    "flatten",
    "near",
    "overlaps",
    "overlay",
    "plot",
    "read",
    "report",
    "resolve",
    "write",
]


def __getattr__(name: str) -> Any:
    if name == "tiled":
        return import_module("geoquad.tiled")
    if name not in _HOMES:
        raise AttributeError(f"module 'geoquad' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"geoquad.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
