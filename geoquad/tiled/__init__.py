"""The questions that split, on Dask. Each is the call of that name, with an output and a cluster.

source ─ spans ─ workers read ─┬─ beside the held source ─────────────┬─ parts ─ output
                               └─ shuffle to tiles ─ gather partners ─┘
"""

from collections.abc import Callable

__all__ = [
    "along",
    "apportion",
    "buffer",
    "check",
    "clip",
    "coverage",
    "dissolve",
    "near",
    "overlaps",
    "overlay",
    "resolve",
    "sjoin",
    "sjoin_nearest",
    "summarize",
]


def __getattr__(name: str) -> Callable[..., dict[str, object]]:
    if name not in __all__:
        raise AttributeError(f"geoquad.tiled has no {name!r}. It has {', '.join(__all__)}.")
    from geoquad.tiled.api import on_dask

    return on_dask(name)


def __dir__() -> list[str]:
    return __all__
