"""Which row groups of a Parquet file may have a row that meets a condition.

`evaluate` is asked about the least and greatest values, so a comparison means here what it does for
the rows. Whatever cannot be told in that way is left for the rows.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
from sqlglot import exp

from geoquad._arrays import Mask
from geoquad.errors import GeoquadError
from geoquad.io.columns import is_number, is_text
from geoquad.io.dataset import Column, Dataset, Request
from geoquad.io.selection.evaluate import met_by
from geoquad.io.selection.where import Condition

# For a column's name, its least and greatest value in each row group. None if they are not known.
Ranges = Callable[[str], tuple[pa.Array, pa.Array] | None]


def may_hold(condition: Condition, ranges: Ranges, count: int) -> Mask:
    """For `count` row groups."""

    def holds(test: exp.Expr, columns: dict[str, pa.Array]) -> Mask:
        data = Dataset(count, {name: Column(each) for name, each in columns.items()}, None)
        with suppress(GeoquadError):  # the rows will raise it again
            return met_by(condition, data, Request("", streamed=True), test)
        return np.ones(count, bool)

    def possible(node: exp.Expr) -> Mask:
        node = node.unnest()
        if isinstance(node, exp.And | exp.Or):
            sides = np.array([possible(each) for each in node.flatten()])
            return np.asarray(sides.all(axis=0) if isinstance(node, exp.And) else sides.any(axis=0))
        found = {each.name: ranges(each.name) for each in node.find_all(exp.Column)}
        known = {name: each for name, each in found.items() if each}
        if not known or len(known) < len(found):
            return np.ones(count, bool)
        least, most = ({name: each[k] for name, each in known.items()} for k in (0, 1))
        if all(low is high for low, high in known.values()):  # a partition's keys
            return holds(node, least)
        spans = _spans(node, next(iter(least.values())).type)
        maybe = np.full(count, not spans)
        for low, high in spans:
            above = True if low is None else holds(node.this >= low, most)
            maybe |= above & (True if high is None else holds(node.this <= high, least))
        return maybe

    return possible(condition.tree)


def _spans(node: exp.Expr, kind: pa.DataType) -> list[tuple[exp.Expr | None, exp.Expr | None]]:
    """The constants between which a column must be for `node` to hold. None are known: empty."""
    spans: list[tuple[exp.Expr | None, exp.Expr | None]] = []
    match node:
        case exp.EQ():
            spans = [(node.expression, node.expression)]
        case exp.In() if len(node.expressions) <= 100:
            spans = [(each, each) for each in node.expressions]
        case exp.Between():
            spans = [(node.args["low"], node.args["high"])]
        case exp.GT() | exp.GTE():
            spans = [(node.expression, None)]
        case exp.LT() | exp.LTE():
            spans = [(None, node.expression)]
    ends = [end for span in spans for end in span if end is not None]
    is_plain = isinstance(node.this, exp.Column) and all(_keeps_order(x, kind) for x in ends)
    return spans if is_plain else []


def _keeps_order(constant: exp.Expr, kind: pa.DataType) -> bool:
    """Whether it is compared with such values in the order that their statistics use."""
    if is_text(kind):  # beside digits, text is read as a number or a time
        return constant.is_string and constant.name[:1].isalpha()
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):  # local clocks go back in autumn
        return constant.is_string and getattr(kind, "tz", None) in (None, "UTC")
    return is_number(kind) and constant.is_number
