"""What a verb's summary needs of a result that it never holds whole."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geoquad.io.dataset import Dataset, JsonObject

SHOWN_ROWS = 10


class Digest:
    """Of the columns `names`: how often each text comes, and the range and total of numbers.

    Of each group of columns in `distinct`: the different rows that they have.
    """

    def __init__(self, *names: str, distinct: Sequence[tuple[str, ...]] = ()) -> None:
        self._names, self._groups = names, distinct
        self.notes: JsonObject = {}  # the result's description, once it is whole
        self.reset()

    def reset(self) -> None:
        self.rows = 0
        self.head: list[Dataset] = []  # the first rows, for a terminal
        self.counts = defaultdict[str, Counter[str]](Counter)
        self.least: dict[str, float] = {}
        self.most: dict[str, float] = {}
        self.total = defaultdict[str, float](float)
        self.positive = Counter[str]()
        self.distinct = {group: dict[tuple[str, ...], None]() for group in self._groups}

    def add(self, data: "Dataset") -> None:
        import pyarrow as pa
        import pyarrow.compute as pc

        if (wanted := min(SHOWN_ROWS - self.rows, data.length)) > 0:
            self.head.append(data.sliced(slice(0, wanted)))
        self.rows += data.length
        for name in filter(data.columns.__contains__, self._names if data.length else ()):
            values = data.columns[name].values
            if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
                found = pc.value_counts(values).to_pylist()
                self.counts[name].update({each["values"]: each["counts"] for each in found})
            elif (ends := pc.min_max(values).as_py())["min"] is not None:
                self.least[name] = min(self.least.get(name, ends["min"]), ends["min"])
                self.most[name] = max(self.most.get(name, ends["max"]), ends["max"])
                self.total[name] += pc.sum(values).as_py()
                self.positive[name] += pc.sum(pc.greater(values, 0)).as_py()
        for group, seen in self.distinct.items():
            # As text, since an id may be a list, which has no hash.
            columns = (map(str, data.columns[name].values.to_pylist()) for name in group)
            seen.update(dict.fromkeys(zip(*columns, strict=True)))
