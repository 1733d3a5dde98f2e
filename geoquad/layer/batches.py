"""What a scan reads, as layers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Geometries, Ints
from geoquad._cache import Cache
from geoquad._memory import check_fit
from geoquad.errors import ReadError
from geoquad.geometry.column import GeometryColumn
from geoquad.io.dataset import SKIP, Dataset, concatenated
from geoquad.io.frames import beside_geometry, warn_of_displaced
from geoquad.io.passes import Passes, regrouped
from geoquad.io.scan import Scan, Size
from geoquad.io.wkb import parsed
from geoquad.layer.attribute import Attribute
from geoquad.layer.layer import Layer, Layout
from geoquad.layer.report import Fault
from geoquad.options import Options

# For a feature's boxes and the index. It is a floor, so that no run that would fit is refused.
FEATURE_BYTES = 150
GUESSED_ROW = 150  # bytes, where rows are not counted
HEAD_ROWS = 4096  # of a source that streams, to check options against and to size its batches
TILED_HEAD_ROWS = 256


def least_memory(size: Size) -> int:
    """The bytes that a source takes as a layer."""
    return size.bytes + FEATURE_BYTES * (size.rows or size.bytes // GUESSED_ROW)


def read_layer(scan: Scan, size: Size, options: Options) -> Layer:
    """The whole source. Its batches are parsed as they come."""
    cure, parts, need = options.question.if_too_large, list[Layer](), 0
    if size.rows is not None:  # or else it may be text, or mostly left out
        check_fit(scan.name, least_memory(size), cure)

    def fitting(data: Dataset) -> Dataset:
        nonlocal need
        check_fit(scan.name, need := need + least_memory(Size(data.length, data.nbytes)), cure)
        return data

    def parse(data: Dataset) -> Layer:
        part = layer_of(data, scan.name, options.rules.skips_impossible)
        part.geometry.parse(prove=options.rules.repair is not None)
        return part

    def geometry_of(part: Layer) -> GeometryColumn:
        parts.append(replace(part, geometry=GeometryColumn.missing(len(part))))
        return part.geometry

    parsed = options.pool.stream(parse, map(fitting, scan.batches()))
    geometry = GeometryColumn.gathered(map(geometry_of, parsed), size.rows or 0, size.bytes)
    return _opened(replace(concat_layers(parts), geometry=geometry))


def read_head(scan: Scan, size: Size, options: Options) -> Layer:
    """The first rows of a source, with `passes` for all of them if there are more."""
    # On Dask, whatever this process does is a part that more workers cannot speed up.
    rows = min(HEAD_ROWS, TILED_HEAD_ROWS) if options.is_tiled else HEAD_ROWS
    passes = Passes(scan, size, rows)
    head = (
        passes.head if passes.is_whole else next(regrouped(_some(passes.head, rows), rows, np.inf))
    )
    layer = _opened(batch_layer(head, scan.name, options.rules.skips_impossible))
    return layer if passes.is_whole else replace(layer, passes=passes)


def _some(batches: Sequence[Dataset], rows: int) -> list[Dataset]:
    """The last, and no other, may be large; those before it have too few rows to judge by."""
    return list(batches[-1:]) if batches[-1].length >= rows else list(batches)


def _opened(layer: Layer) -> Layer:
    warn_of_displaced(layer.name, layer.layout.displaced)
    return replace(layer, layout=layer.layout._replace(is_empty_file=not len(layer)))


def batch_layer(batches: Sequence[Dataset], name: str, lenient: bool) -> Layer:
    """Neighbours from one file are parsed together, which spares joining all their arrays."""
    runs = groupby(batches, lambda x: (x.name, x.first) if x.geometry is None else id(x))
    return concat_layers([layer_of(concatenated(list(run)), name, lenient) for _, run in runs])


def as_dataset(layer: Layer, rows: Ints) -> Dataset:
    """A copy of some rows of a layer that was read, from which `layer_of` gives them back."""
    columns = {str(name): values.pick(rows) for name, values in layer.attributes}
    wkb = layer.geometry.take(rows).wkb()
    return Dataset(len(rows), columns, None, wkb=wkb, rows=layer.row_numbers[rows])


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
    columns, displaced = beside_geometry(data)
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
    start = int(numbers[0]) if len(numbers) else 0
    unbroken = (np.diff(numbers) == 1).all()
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
        index=first.index.append([part.index for part in parts[1:]]),
        positions=None,
        attributes=attributes,
        faults=faults,
        unreadable=unreadable,
        cache=Cache(),
    )
