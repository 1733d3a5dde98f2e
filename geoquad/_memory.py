"""How much memory there is to work in."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from geoquad.errors import TooLargeError

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
GEOMETRY_BYTES, VERTEX_BYTES = 200, 24  # the least that Shapely takes
UNKNOWN = 2**38  # bytes; Windows tells no limit, but refuses an allocation that it cannot back
GEOMETRY_BYTES, VERTEX_BYTES = 200, 24  # the least that Shapely takes


@cache  # a game asks in every frame
def _container_limit(path: str) -> int:
    try:
        return int(Path(path).read_text())
    except (OSError, ValueError):
        return 0


def usable_memory() -> int:
    """The machine's memory, or the container's or the process's limit if that is less."""
    limits = []
    with suppress(ImportError, AttributeError, ValueError, OSError):
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits += [resource.getrlimit(k)[0] for k in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    limits += map(_container_limit, CONTAINER_LIMITS)
    return min((limit for limit in limits if limit > 0), default=UNKNOWN)


def check_fit(what: str, size: float, cure: str) -> None:
    """Refuse something of at least this many bytes, if memory cannot hold it."""
    if size > (usable := usable_memory()):
        raise TooLargeError(
            f"{what} would take over {size / 1e9:.3g} GB of memory, and there is "
            f"{usable / 1e9:.3g} GB. {cure}"
        )
