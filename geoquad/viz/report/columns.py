"""A report's table: the values that the table's own file would hold, with names before numbers."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa

from geoquad._arrays import Ints
from geoquad.errors import counted, first_few
from geoquad.io.columns import as_text, is_number, plain_typed
from geoquad.io.dataset import Column
from geoquad.io.frames import from_frame
from geoquad.viz.formatting import text
from geoquad.viz.labels import SIDES, SUFFIXES
from geoquad.viz.partners import is_numbered, is_of_pairs
from geoquad.viz.report import packing
from geoquad.viz.report.packing import PageData
from geoquad.viz.scene import Scene

EXACT = 2**53  # JavaScript's numbers hold whole numbers up to this
NAMES = 2  # columns of text for each source; with more in front, the numbers would be out of sight
NUMBER = "#"  # the key of the rows' own numbers, which the file does not hold


def columns(scene: Scene, rows: Ints, budget: int, notes: list[str]) -> list[PageData]:
    """In the order of the page. Each has its `place` in the file, if it has one."""
    table, labels = scene.labels.table, scene.labels
    frame = pd.DataFrame(table.loc[:, (table.dtypes != "geometry").to_numpy()]).take(rows)
    try:
        stored = from_frame(frame).columns
    except UnicodeEncodeError:  # bytes that were read in the wrong encoding
        stored = from_frame(frame.apply(_encodable)).columns
        notes.append("Characters that are not valid text are shown as “?”.")
    # Labels that are names have become the first columns.
    indexed = len(stored) - frame.shape[1]
    names = [*[*stored][:indexed], *frame.columns]
    made = []
    for place, (name, (key, column)) in enumerate(zip(names, stored.items(), strict=True)):
        side = _side(scene, name)
        numbered = side is not None and name == SIDES[side] and is_numbered(scene, side)
        label = scene.renamed.get(name)
        heading = labels.heading(name, label)
        if numbered:
            heading = f"{label or labels.subject.sides[side or 0]} row"
        about = {"key": key, "name": text(heading), "unit": labels.unit(name), "place": place}
        about |= {"side": side, "id": name in SIDES and side is not None, "numbered": numbered}
        if about["id"] and not numbered:
            about["source"] = text(labels.id_column(side or 0) or name)
        elif side is not None and not numbered:
            about["source"] = text(label or str(name).removesuffix(SUFFIXES[side]))
        about["repeat"] = side is not None and name == f"{labels.id_column(side)}{SUFFIXES[side]}"
        timed = labels.subject.tracks and name in ("start", "end", "closest_time")
        about["rounded"] = bool(about["unit"]) or timed or labels.is_computed(name)
        about["label"] = label
        if name == scene.classes.column and scene.classes.amounts is None:
            about["renamed"] = [*scene.classes.renamed.items()]
        made.append(about | _packed(plain_typed(column)))
    ordered = [made[k] for k in _order(scene, frame, names, made)]
    if not indexed and frame.index.dtype.kind in "iu":
        number = {
            "key": NUMBER,
            "name": "table row" if "row" in stored else "row",
            "unit": "",
            "numbered": True,
            "place": None,
        }
        ordered.append(number | _packed(Column(pa.array(frame.index.to_numpy(np.int64)))))

    own, keep = {*map(str, labels.subject.columns), *SIDES}, set()
    for k in sorted(range(len(ordered)), key=lambda k: ordered[k]["key"] not in {*own, NUMBER}):
        if (needed := packing.weight(ordered[k])) <= budget:
            keep.add(k)
            budget -= needed
    if dropped := [text(x["key"], 40) for k, x in enumerate(ordered) if k not in keep]:
        notes.append(f"The table lacks {counted(len(dropped), 'column')}: {first_few(dropped, 8)}.")
    return [ordered[k] for k in sorted(keep)]


def _encodable(values: pd.Series) -> pd.Series:
    if values.dtype.kind != "O":
        return values
    return values.map(lambda x: x.encode(errors="replace").decode() if isinstance(x, str) else x)


def _side(scene: Scene, name: Hashable) -> int | None:
    """Which of a row's two features a column is about."""
    sides = (k for k in (0, 1) if name == SIDES[k] or str(name).endswith(SUFFIXES[k]))
    return next(sides, None) if is_of_pairs(scene) else None


def _order(
    scene: Scene, frame: pd.DataFrame, names: list[Hashable], made: list[PageData]
) -> list[int]:
    labels, indexed = scene.labels, len(names) - frame.shape[1]
    own, ranks, texts = {*labels.measured, labels.subject.colour}, [], {None: 0, 0: 0, 1: 0}
    kind = labels.subject.colour if labels.subject.categories else None
    for k, (name, column) in enumerate(zip(names, made, strict=True)):
        side = _side(scene, name)
        if column["numbered"] or column["repeat"]:
            rank = 5.0
        elif k < indexed or (side is None and name in labels.notes.get("ids", ())):
            rank = 0
        elif side is not None and name in SIDES:
            rank = 1 + side / 4
        elif name in labels.by:  # after the zone's first name, so that a phone shows both
            rank = 1.115
        elif name == kind:
            rank = 2
        elif name in labels.subject.sizes and name != labels.size:
            rank = 3.5
        elif name in own or (is_of_pairs(scene) and side is None):
            rank = 3
        elif column["kind"] == "text" and texts[side] < NAMES and _is_filled(frame[name]):
            texts[side] += 1
            rank = 1.1 + (side or 0) / 4 + texts[side] / 100
        else:
            rank = 4
        ranks.append(rank)
    return np.argsort(ranks, kind="stable").tolist()


def _is_filled(values: pd.Series) -> bool:
    """A column that is mostly blank names nothing."""
    return bool((values.notna() & ~values.isin(["", " "])).mean() >= 0.5)


def _packed(column: Column) -> PageData:
    """`numbers` to sort and compare by, or `texts` as the file has them, or both."""
    values, kind = column.values, column.values.type
    if pa.types.is_boolean(kind):
        return {"kind": "literal", "texts": packing.texts(values.cast("string").to_pylist())}
    if is_number(kind) or pa.types.is_decimal(kind):
        numbers = np.asarray(values.cast("float64", safe=False), float)
        packed: PageData = {"numbers": packing.floats(numbers)}
        if pa.types.is_floating(kind):
            return packed | {"kind": "whole" if column.whole else "real"}
        if pa.types.is_integer(kind) and not (np.abs(numbers) >= EXACT).any():
            return packed | {"kind": "whole"}
        digits = [None if each is None else str(each) for each in values.to_pylist()]
        name = "literal" if pa.types.is_integer(kind) else "decimal"
        return packed | {"kind": name, "texts": packing.texts(digits)}
    written = as_text(column)
    packed = {"texts": packing.texts(written.values.to_pylist())}
    if pa.types.is_duration(kind):
        seconds = values.to_pandas().dt.total_seconds().to_numpy(float)
        return packed | {"kind": "span", "numbers": packing.floats(seconds)}
    timed = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    return packed | {"kind": "json" if written.json else "time" if timed else "text"}
