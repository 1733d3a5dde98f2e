"""A layer: geometry, attributes and a CRS. It knows no question and no partner."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
from pyproj import CRS

from geoquad._arrays import Floats, Ints
from geoquad._cache import Cache
from geoquad._threads import Pool
from geoquad.crs.identify import crs_name, same_crs
from geoquad.crs.window import Window
from geoquad.errors import OptionError, counted, first_few
from geoquad.geometry.column import GeometryColumn
from geoquad.io.passes import Passes
from geoquad.io.tally import NAMED, Count
from geoquad.layer.attribute import Attribute, as_series
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.report import Fault
from geoquad.layer.validate import validate
from geoquad.options import Rules

NUMBERS = "integer", "floating", "mixed-integer-float", "decimal", "empty"


class Layout(NamedTuple):
    """How the source's table looks, for results that keep its rows."""

    geometry_name: Hashable = "geometry"
    geometry_place: int | None = None  # among the attributes; by default after them
    levels: tuple[Hashable, ...] = (None,)  # the names of the levels of a frame's columns
    frame_type: type = gpd.GeoDataFrame
    feature_id: Hashable = None  # the attribute that holds GeoJSON's ids
    displaced: str | None = None  # the one that its file called "geometry"
    stored: Sequence[str] | None = None  # a file's columns, of which only some may have been read
    # Such a file lacks no column, since some formats know columns only from their rows.
    is_empty_file: bool = False

    def labels(self, names: Sequence[Hashable]) -> pd.Index:
        """For the columns of a frame, in as many levels as the source's had."""
        levels = self.levels
        if len(levels) == 1:
            return pd.Index(names, name=levels[0], tupleize_cols=False)
        padded = [(*(x if isinstance(x, tuple) else [x]), *[""] * len(levels)) for x in names]
        return pd.MultiIndex.from_tuples([x[: len(levels)] for x in padded], names=levels)


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """A source's features, or a batch of them. `geoquad.prepare` gives one that any call takes."""

    name: str  # for messages
    geometry: GeometryColumn
    crs: CRS | None
    index: pd.Index  # a frame's own; otherwise the rows' numbers in the whole source
    attributes: Sequence[tuple[Hashable, Attribute]] = ()  # names may repeat
    layout: Layout = field(default_factory=Layout)
    states_crs: bool = True
    id: Hashable = None  # the attribute that names features; by default the index does
    columns: Sequence[Hashable] | None = None  # the attributes to carry; None for all
    faults: Mapping[str, Fault] = field(default_factory=dict)  # found in reading it
    unreadable: Mapping[int, str] = field(default_factory=dict)  # why some have no geometry
    retained: Floats | None = None  # in a tile; see `IndexedLayer`
    passes: Passes | None = None  # over the whole source, if these are only its first rows
    # Of a prepared layer: the options that it was given, and the faults that were warned of then.
    own_id: Hashable = None
    own_invalid: str | None = None
    own_antimeridian: str | None = None
    warned: frozenset[str] = frozenset()
    cache: Cache = field(default_factory=Cache)

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        where = crs_name(self.crs) if self.crs else "no CRS"
        return f"<geoquad.Layer of {counted(len(self), 'feature')} in {where}>"

    def shapes(
        self, rules: Rules, crs: CRS | None, pool: Pool, window: Window | None = None
    ) -> IndexedLayer:
        """Valid geometry in a CRS, made when first asked for, and kept.

        In another CRS than the layer's own, what lies outside a `window` may be left out.
        """
        rules = self.under(rules)
        is_own = crs is None or self.crs is None or same_crs(self.crs, crs)
        key = rules, self.crs and self.crs.srs, None if is_own or not crs else crs.srs
        # Of the shapes in windows only the last are kept, or a service would hoard them.
        made = self.cache.get(
            key, lambda: validate(self, rules, None if is_own else crs, window, pool), window
        )
        return replace(made, source=self, crs=crs, pool=pool)

    def under(self, rules: Rules) -> Rules:
        """A call's rules, as they hold for this layer."""
        invalid = self.own_invalid or rules.invalid
        return rules._replace(
            invalid=invalid, antimeridian=self.own_antimeridian or rules.antimeridian
        )

    def take(self, rows: Ints) -> "Layer":
        """Some features, under their own labels."""
        places = np.full(len(self), -1)
        places[rows] = np.arange(len(rows))
        faults = {kind: fault.among(places) for kind, fault in self.faults.items()}
        return replace(
            self,
            geometry=self.geometry.take(rows),
            index=self.index.take(rows),
            attributes=[(name, values.take(rows)) for name, values in self.attributes],
            faults=faults,
            unreadable={int(places[k]): x for k, x in self.unreadable.items() if places[k] >= 0},
            retained=None if self.retained is None else self.retained[rows],
            cache=Cache(),
        )

    @property
    def row_numbers(self) -> Ints:
        """Where its features are in the whole source."""
        return np.arange(len(self)) if self.layout.stored is None else self.index.to_numpy()

    def to_pandas(self) -> pd.DataFrame:
        """The attributes."""
        columns = {k: as_series(x.as_pandas) for k, (_, x) in enumerate(self.attributes)}
        frame = pd.DataFrame(columns, pd.RangeIndex(len(self)), copy=False).set_axis(self.index)
        return frame.set_axis(self.layout.labels(self.attribute_names), axis=1)

    @property
    def attribute_names(self) -> list[Hashable]:
        return [name for name, _ in self.attributes]

    def has(self, name: Hashable) -> bool:
        known = name in self.attribute_names or name == self.layout.geometry_name
        return known or self.layout.is_empty_file

    def carried(self) -> list[tuple[Hashable, Attribute]]:
        """The attributes that a result takes from it."""
        wanted = self.attribute_names if self.columns is None else self.columns
        return [
            each for name in dict.fromkeys(wanted) for each in self.attributes if each[0] == name
        ]

    def with_ids(self) -> "Layer":
        """With the attributes that name its features among those to carry."""
        named = [x for x in (self.layout.feature_id, self.id) if x in self.attribute_names]
        return replace(self, columns=None if self.columns is None else [*named, *self.columns])

    def attribute(self, name: Hashable) -> Attribute:
        """A column, or a level of the index."""
        found = [values for own, values in self.attributes if own == name]
        if len(found) > 1:
            raise OptionError(f"{self.name} has several columns named {name!r}. Rename them.")
        if found:
            return found[0]
        if name is not None and name in self.index.names:
            return Attribute(self.index.get_level_values(name).array)
        if self.layout.is_empty_file:
            return Attribute(pd.array([], object))
        raise self.no_column(name)

    def column(self, name: Hashable) -> pd.Series:
        return as_series(self.attribute(name).as_pandas, self.index).rename(name)

    def numbers(self, name: Hashable, cure: str) -> Floats:
        """A column as floats, with NaN where a value is missing. It must not be changed."""
        return self.cache.get(("numbers", name), lambda: self._numbers(name, cure))

    def _numbers(self, name: Hashable, cure: str) -> Floats:
        values = self.column(name)
        if values.dtype == object and pd.api.types.infer_dtype(values) in NUMBERS:
            values = pd.to_numeric(values)
        if not pd.api.types.is_numeric_dtype(values) and values.notna().any():
            raise OptionError(
                f"{self.name}: column {name!r} holds {values.dtype} values, not numbers. {cure}"
            )
        return values.to_numpy(float, na_value=np.nan)

    def no_column(self, name: Hashable) -> OptionError:
        there = first_few(self.layout.stored or self.attribute_names, 20)
        cure = f"Its columns are: {there}." if there else "It has no attributes."
        return OptionError(f"{self.name} has no column {name!r}. {cure}")

    def ids(self, rows: Ints | None) -> Attribute:
        """The names of some features, or of all."""
        if rows is None:
            return self.attribute(self.id) if self.id is not None else self._labels
        if self.id is not None:
            return self.attribute(self.id).take(rows)
        if isinstance(index := self.index, pd.RangeIndex):
            numbers = index.start + index.step * np.asarray(rows, np.int64)
            return Attribute(pd.arrays.NumpyExtensionArray(numbers))
        return self._labels.take(rows)

    @property
    def _labels(self) -> Attribute:
        return self.cache.get("labels", lambda: Attribute(self.index.to_flat_index().array))

    def counted(self, rows: Ints, example: str = "") -> Count:
        """Some features, for a tally."""
        return Count(len(rows), [*map(str, self.ids(rows[:NAMED]).as_pandas)], example)

    def named(self, rows: Ints) -> str:
        """The first few of some features, for a message."""
        return first_few(self.counted(rows).first)
