"""A layer: geometry, attributes and a CRS. It knows no question and no partner."""

import pickle
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple, overload

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pyproj import CRS

import geoquad
from geoquad._arrays import Floats, Ints
from geoquad._cache import Cache
from geoquad._threads import Pool
from geoquad.crs.identify import crs_name, half_turn, is_lonlat, same_crs
from geoquad.crs.window import Window
from geoquad.errors import OptionError, ReadError, counted, first_few
from geoquad.geometry.column import GeometryColumn
from geoquad.io.passes import Passes
from geoquad.io.raster.file import Raster
from geoquad.io.tally import NAMED, Count
from geoquad.layer.attribute import Attribute, as_series
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.locator import Locator
from geoquad.layer.report import Fault
from geoquad.layer.validate import validate
from geoquad.options import AS_DEFINED, Rules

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
    positions: Ints | None = None  # `row_numbers`, for a part of a source
    passes: Passes | None = None  # over the whole source, if these are only its first rows
    raster: Raster | None = None  # its cells stand for the features, of which it then has none
    # Of a prepared layer: the options that it was given, and the faults that were warned of then.
    is_prepared: bool = False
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

    def __reduce__(self) -> tuple[Callable[[str, bytes], "Layer"], tuple[str, bytes]]:
        """As bytes, which another version need not open, and which no worker maps read-only."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return unpickled, (geoquad.__version__, pickle.dumps(state, pickle.HIGHEST_PROTOCOL))

    @overload
    def locate(self, x: float, y: float) -> Hashable: ...

    @overload
    def locate(self, x: ArrayLike, y: ArrayLike) -> Ints: ...

    def locate(self, x: ArrayLike, y: ArrayLike) -> Hashable | Ints:
        """Which polygon holds a place. A border counts as inside, and the earliest feature wins.

        Parameters
        ----------
        x, y : float or array
            In the layer's CRS, with the longitude first. That may run from 0 to 360.

        Returns
        -------
        id or array
            For two numbers, the feature's id, or None. For arrays, its position in the whole
            source, or -1.

        Examples
        --------
        >>> import geopandas, shapely
        >>> wards = geopandas.GeoSeries(shapely.box([0, 2], 0, [2, 4], 2), index=["a", "b"])
        >>> wards = geoquad.prepare(wards)
        >>> wards.locate(3, 1), wards.locate([3, 2, 9], [1, 1, 1])
        ('b', array([ 1,  0, -1]))
        """
        if not (isinstance(x, float) and isinstance(y, float)):
            xy = _as_points(x, y)
            if xy.ndim > 1:
                found = self._locator.many(xy.reshape(-1, 2), Pool())
                return self._positions[found].reshape(xy.shape[:-1])
            x, y = xy.tolist()
        return self._id_list[self._locator.one(x, y)]

    @cached_property
    def _locator(self) -> Locator:
        turn = 2 * half_turn(self.crs) if is_lonlat(self.crs) else None
        return Locator(self.shapes(AS_DEFINED, self.crs, Pool()).edge_index, turn)

    @cached_property
    def _id_list(self) -> list[Hashable]:
        """For each answer of the locator."""
        return [*as_series(self.ids(None).as_pandas).tolist(), None]

    @cached_property
    def _positions(self) -> Ints:
        """For each answer of the locator."""
        return np.append(self.row_numbers, -1)

    def shapes(
        self, rules: Rules, crs: CRS | None, pool: Pool, window: Window | None = None
    ) -> IndexedLayer:
        """Valid geometry in a CRS, made when first asked for, and kept.

        In another CRS than the layer's own, what lies outside a `window` may be left out.
        """
        rules = self.under(rules)
        is_own = crs is None or self.crs is None or same_crs(self.crs, crs)
        target = None if is_own else crs
        srs = target and target.srs
        # Of the shapes in windows only the last are kept, or a service would hoard them.
        key = rules, self.crs and self.crs.srs, "window" if window else srs
        made = self.cache.get(
            key, lambda: validate(self, rules, target, window, pool), (srs, window)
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
            positions=self.row_numbers[rows],
            cache=Cache(),
        )

    @property
    def row_numbers(self) -> Ints:
        """Where its features are in the whole source."""
        if self.positions is not None:
            return self.positions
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

    @property
    def levels(self) -> list[Attribute]:
        """Of the index."""
        arrays = (self.index.get_level_values(k).array for k in range(self.index.nlevels))
        return self.cache.get("levels", lambda: [*map(Attribute, arrays)])

    def counted(self, rows: Ints, example: str = "") -> Count:
        """Some features, for a tally."""
        return Count(len(rows), [*map(str, self.ids(rows[:NAMED]).as_pandas)], example)

    def named(self, rows: Ints) -> str:
        """The first few of some features, for a message."""
        return first_few(self.counted(rows).first)


def unpickled(version: str, state: bytes) -> Layer:
    """Pickles of every version call this by name, so it must stay where it is."""
    if version != geoquad.__version__:
        raise ReadError(
            f"this layer was pickled by geoquad {version}, and this is {geoquad.__version__}. A "
            "pickle is only for workers of the same version. Prepare the source again here."
        )
    return Layer(**pickle.loads(state))


def _as_floats(values: ArrayLike) -> Floats:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    array = np.asarray(values)
    if array.dtype.kind in "cmM":
        raise TypeError(f"these are {array.dtype}")
    if array.dtype == object:
        array = np.where(pd.isna(array), np.nan, array)
    return np.asarray(array, float)


def _as_points(x: ArrayLike, y: ArrayLike) -> Floats:
    """With x and y along the last axis, and NaN for what is missing."""
    try:
        xs, ys = map(_as_floats, (x, y))
        xy = np.empty((*np.broadcast(xs, ys).shape, 2))
    except (TypeError, ValueError, OverflowError) as error:
        raise OptionError(
            f"x and y must be two numbers, or arrays of numbers of one shape: {error}"
        ) from None
    xy[..., 0], xy[..., 1] = xs, ys
    return xy
