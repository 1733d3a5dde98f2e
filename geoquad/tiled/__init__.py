"""`overlaps` and `coverage` for layers larger than memory, a tile at a time, on Dask.

source ─ read ─ survey ─ split space ─ shuffle to tiles ─ answer each ─ settle borders ─ output
"""

from geoquad.tiled.api import coverage, overlaps

__all__ = ["coverage", "overlaps"]
