"""What a scan reads, as layers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Geometries, Ints
from geoquad._cache import Cache
from geoquad._memory import check_fit
from geoquad.errors import ReadError, warn
from geoquad.geometry.column import GeometryColumn
from geoquad.io.dataset import SKIP, Dataset
from geoquad.io.frames import beside_geometry
from geoquad.io.scan import Scan
from geoquad.io.wkb import parsed
from geoquad.layer.attribute import Attribute
from geoquad.layer.layer import Layer, Layout
from geoquad.layer.report import Fault
from geoquad.options import Options

# These are floors, so that no run that would fit is refused.
FEATURE_BYTES, COPIES = 150, 2  # a feature's boxes and index; its bytes as read, and as arrays


def least_memory(rows: int, size: int) -> int:
    """The bytes that a layer takes, of so many rows and of this size as stored."""
    return COPIES * size + FEATURE_BYTES * rows


def read_layer(scan: Scan, options: Options) -> Layer:
    """The whole source. Its batches are parsed as they come."""
    rows, size = scan.size()
    check_fit(scan.name, least_memory(rows or 0, size), options.question.if_too_large)
    lenient = options.rules.skips_impossible
    parts = options.pool.stream(lambda data: layer_of(data, scan.name, lenient), scan.batches())
    layer = concat_layers(list(parts))
    if displaced := layer.layout.displaced:
        warn(f"{scan.name}: its attribute 'geometry' is in the column {displaced!r}.")
    return replace(layer, layout=layer.layout._replace(is_empty_file=not len(layer)))


def layer_of(data: Dataset, name: str, lenient: bool) -> Layer:
    """With `lenient`, a geometry that cannot be read is missing, and is no error."""
    unreadable, faults = dict(data.unreadable), {}

    def decode(rows: Ints) -> Geometries:
        def refuse(k: int, fault: str) -> None:
            if not lenient:
                raise ReadError(f"{data.name}: {fault}, or {SKIP}.")
            unreadable[int(rows[k])] = fault.partition(". ")[0]

        assert data.wkb is not None
        encoded = data.wkb.take(rows).to_numpy(zero_copy_only=False)
        shapes, closed = parsed(shapely.from_wkb, encoded, lambda k: data.feature(rows[k]), refuse)
        faults["open ring"] = Fault(rows[closed])
        return shapes

    if data.geometry is None:
        geometry = GeometryColumn.from_wkb(data.wkb, decode)
    else:
        geometry = GeometryColumn.from_shapely(data.geometry)
    numbers = data.first + np.asarray(data.rows, np.int64)
    columns, displaced = beside_geometry(data, None)
    return Layer(
        name,
        geometry,
        data.crs,
        _index_of(numbers),
        [(label, Attribute.of_column(column)) for label, column in columns.items()],
        Layout(feature_id=data.id, displaced=displaced, stored=data.stored),
        data.states_crs,
        faults=faults,
        unreadable=unreadable,
    )


def _index_of(numbers: Ints) -> pd.Index:
    """For row numbers that rise."""
    start = int(numbers[0]) if len(numbers) else 0
    unbroken = not len(numbers) or numbers[-1] - start == len(numbers) - 1
    return pd.RangeIndex(start, start + len(numbers)) if unbroken else pd.Index(numbers)


def concat_layers(parts: Sequence[Layer]) -> Layer:
    """Batches of one source, in its order."""
    if len(parts) == 1:
        return parts[0]
    first, faults, unreadable, start = parts[0], dict[str, Fault](), dict[int, str](), 0
    for part in parts:
        for kind, (rows, detail) in part.faults.items():
            old = faults.get(kind, Fault(rows[:0], detail))
            faults[kind] = old._replace(rows=np.append(old.rows, start + rows))
        unreadable |= {start + row: reason for row, reason in part.unreadable.items()}
        start += len(part)
    attributes = [
        (name, Attribute.concat([part.attributes[k][1] for part in parts]))
        for k, name in enumerate(first.attribute_names)
    ]
    return replace(
        first,
        geometry=GeometryColumn.concat([part.geometry for part in parts]),
        index=_index_of(np.concatenate([part.index.to_numpy() for part in parts])),
        attributes=attributes,
        faults=faults,
        unreadable=unreadable,
        cache=Cache(),
    )
