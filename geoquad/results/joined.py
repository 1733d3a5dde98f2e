"""Two layers' rows side by side, under the names and with the index that GeoPandas's joins give."""

from collections.abc import Hashable, Sequence

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad.errors import OptionError, first_few
from geoquad.layer.layer import Layer
from geoquad.layer.pairing import LayerPair
from geoquad.results.result import Gaps, Result, Taken, Values
from geoquad.results.tables import source_layout


def with_unmatched(pairs: Ints, how: str, sides: Sequence[Layer]) -> tuple[Ints, Ints]:
    """The rows of a join, with -1 for no partner; and each one's place among `pairs`, or -1."""
    places, side = np.arange(pairs.shape[1]), int(how == "right")
    if how == "inner":
        return pairs, places
    if side:
        pairs = pairs[:, (places := np.argsort(pairs[1], kind="stable"))]
    lone = np.flatnonzero(np.bincount(pairs[side], minlength=len(sides[side])) == 0)
    at = np.searchsorted(pairs[side], lone)
    rows = [np.insert(pairs[k], at, lone if k == side else -1) for k in (0, 1)]
    return np.stack(rows), np.insert(places, at, -1)


def joined(
    layers: LayerPair,
    pairs: Ints,
    how: str,
    suffixes: tuple[str | None, str | None],
    shared: Sequence[Hashable],
    distances: tuple[Hashable, Floats] | None = None,
) -> Result:
    """The side that `how` leads with gives the index and geometry. `shared` columns come once."""
    sides, lead = (layers.left.source, layers.right.source), int(how == "right")
    rows, places = with_unmatched(pairs, how, sides)
    if not any(suffixes) and all(layer.index.names == [None] for layer in sides):
        raise OptionError("columns overlap but no suffix specified. Give lsuffix or rsuffix.")
    own: list[list[tuple[Hashable, Values]]] = []
    levels: list[list[Values]] = []
    for k, layer in enumerate(sides):
        gaps: Gaps = "float" if rows[k].min(initial=0) < 0 else None
        attributes = [x for x in layer.attributes if not (k and x[0] in shared)]
        own.append([(name, Taken(values, rows[k], gaps)) for name, values in attributes])
        levels.append([Taken(x, rows[k], gaps) for x in layer.levels] if k != lead else [])
    layout = sides[lead].layout
    place = len(own[lead]) if layout.geometry_place is None else layout.geometry_place
    place -= sum(name in shared for name in sides[1].attribute_names[:place]) if lead else 0
    own[lead].insert(place, (layout.geometry_name, sides[lead].geometry.take(rows[lead])))

    names = _suffixed(layers, [[name for name, _ in some] for some in own], suffixes, lead)
    columns: list[tuple[Hashable, Values]] = []
    for k in 0, 1:
        values = [*levels[k], *(each for _, each in own[k])]
        columns += zip(names[k][len(names[k]) - len(values) :], values, strict=True)
    if distances is not None:
        at = next((k for k, (x, _) in enumerate(columns) if x == distances[0]), len(columns))
        columns[at : at + 1] = [(distances[0], np.append(distances[1], np.nan)[places])]

    index = sides[lead].index
    level_names = [
        old if old is None else new for old, new in zip(index.names, names[lead], strict=False)
    ]
    is_renamed = layout.feature_id not in names[lead]
    layout = source_layout(layers, sides[lead], rows[lead], suffixes[lead] if is_renamed else None)
    index = index.take(rows[lead]).set_names(level_names)
    return Result(columns, index, sides[lead].crs, layout._replace(levels=(None,)))


def _suffixed(
    layers: LayerPair, own: list[list[Hashable]], suffixes: tuple[str | None, str | None], lead: int
) -> list[list[Hashable]]:
    """For each side, the names of its index's levels and then of its `own` columns."""
    sides = layers.left.source, layers.right.source
    names = [[*_level_names(sides[k], own[k], own[1 - k], suffixes[k]), *own[k]] for k in (0, 1)]
    clashes = set(names[0]) & set(names[1])
    if clashes and not any(suffixes):
        raise OptionError(
            f"columns overlap but no suffix specified: {first_few(clashes)}. Give one."
        )
    for k, suffix in enumerate(suffixes):
        same = {sides[k].layout.geometry_name} if k == lead else set()
        renamed = clashes - same if suffix is not None else set()
        new = [f"{name}_{suffix}" if name in renamed else name for name in names[k]]
        if len(set(new)) < len(set(names[k])):
            layers.report.say(f"{sides[k].name}: the suffix {suffix!r} gives two columns one name.")
        names[k] = new
    return names


def _level_names(
    layer: Layer, own: list[Hashable], other: list[Hashable], suffix: str | None
) -> list[Hashable]:
    """What the levels of a frame's index are called among its `own` columns and the `other`'s."""
    numbered, names = layer.index.nlevels > 1 or "index" in own, []
    for level, name in enumerate(layer.index.names):
        taken = [*own, *(other if name is None else ())]
        names.append(f"index_{suffix}{level if numbered else ''}" if name is None else name)
        if names[-1] in taken:
            raise OptionError(
                f"{names[-1]!r} cannot be a column name in the frames being joined, since the "
                f"index of {layer.name} takes it. Drop or rename that column."
            )
    return names
