"""What a verb's summary needs of a result that it may never hold whole."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any


class Digest:
    """Of some columns: how often each text comes, and the range of numbers and how many pass 0."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.rows = names, 0
        self.attrs: dict[str, Any] = {}
        self.counts: dict[str, Counter[str]] = {name: Counter() for name in names}
        self.least: dict[str, float] = {}
        self.most: dict[str, float] = {}
        self.positive = Counter[str]()

    def add(self, rows: int, columns: Mapping[str, Any]) -> None:
        """`columns` are Arrow's or pandas's."""
        import pyarrow as pa
        import pyarrow.compute as pc

        self.rows += rows
        for name in filter(columns.__contains__, self.names):
            values = columns[name]
            values = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
            if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
                found = pc.value_counts(values).to_pylist() if len(values) else []
                self.counts[name].update({each["values"]: each["counts"] for each in found})
            elif (ends := pc.min_max(values).as_py())["min"] is not None:
                self.least[name] = min(self.least.get(name, ends["min"]), ends["min"])
                self.most[name] = max(self.most.get(name, ends["max"]), ends["max"])
                self.positive[name] += pc.sum(pc.greater(values, 0)).as_py()
