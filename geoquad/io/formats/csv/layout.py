"""Finding the table in a CSV file or a sheet: its separator, header and geometry columns."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from geoquad.errors import OptionError, ReadError, counted, first_few
from geoquad.io.dataset import Request

SEPARATORS = ",;\t|"
SAMPLE = 60  # rows in which the header is looked for
NAME_THEM = "Say which with --xy X,Y or --geometry-column (xy= or geometry_column= in Python)"
WKT_NAMES = ("wkt", "geometry", "geom", "thegeom", "wktgeom", "geomwkt", "geometrywkt", "shape")
SHAPE_NAMES = (*WKT_NAMES, "geo", "geojson", "geoshape", "stasgeojson")
# Pairs of names, the surest first.
LONGITUDES = ("longitude", "lon", "lng", "long", "longitud", "langengrad", "laengengrad")
LATITUDES = ("latitude", "lat", "latitud", "breitengrad")
EASTINGS = ("x", "easting", "xcoord", "xcoordinate", "coordx", "pointx")
NORTHINGS = ("y", "northing", "ycoord", "ycoordinate", "coordy", "pointy")
DECORATION = re.compile(r"\(.*\)|\[.*\]|decimal|degrees|deg\b|wgs_?84|_dd$|[^a-z]")
WKT = re.compile(
    r"\s*(?:SRID=(\d{1,9});\s*)?((?:MULTI)?(?:POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION|LINEARRING)"
    r"\s*(?:ZM|Z|M)?\s*(?:\(|EMPTY\s*$)",
    re.I,
)
HEX_WKB = re.compile(r"0[01](?:[0-9A-Fa-f]{2}){8,}")
GEOJSON = re.compile(r'\s*\{(?=.*"type")(?=.*"(?:coordinates|geometries)")', re.S)
# A longitude's name as one word of several, such as location-long or GPSLongitude.
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
HEMISPHERE = re.compile(r"(?i)(?<![a-z])(?:[NSEW]|north|south|east|west)\s*$")  # as in `Lon °W`
# For x and for y, the words of a column such as `N/S`, `Hemisphere`, `lat_dir` or `GPSLatitudeRef`.
HEMISPHERE_COLUMNS = [
    re.compile(
        rf"\bhem(?:i|isph\w+)?\b|^(?:{sides})(?: ?ind\w*)?$"
        rf"|(?:\b|gps)(?:{axis}) ?(?:hem\w*|dir\w*|ref|cardinal|sign|h|{sides})\b"
    )
    for axis, sides in [
        ("|".join(LONGITUDES), "e ?(?:or )?w|east ?west"),
        ("|".join(LATITUDES), "n ?(?:or )?s|north ?south"),
    ]
]

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


@dataclass(frozen=True)
class TableLayout:
    separator: str
    header: Row
    geometry: tuple[int, ...]  # one column of WKT, or two of x and y

    @property
    def headings(self) -> list[str]:
        return [each.strip() for each in self.header[1]]

    @property
    def names(self) -> list[str]:
        return [each or f"column_{place}" for place, each in enumerate(self.headings, 1)]

    def warn_of_rows_above(self, sample: list[Row], request: Request) -> None:
        """A title is nothing to speak of, but a row as full as the header may be data."""
        line, names = self.header
        above = [sum(map(bool, cells)) for start, cells in sample if start < line]
        if count := sum(filled >= max(len(names), 3) for filled in above):
            request.warn(f"ignored {counted(count, 'row')} above the header")


def _key(name: str) -> str:
    return DECORATION.sub("", unicodedata.normalize("NFKD", name[:100].lower().strip()))


def coordinate_pairs(names: list[str]) -> list[tuple[int, int]]:
    """The columns that are named as x and y of the surest kind. More than one pair is ambiguous."""
    keys = [_key(name) for name in names]
    for across, up in ((LONGITUDES, LATITUDES), (EASTINGS, NORTHINGS)):
        xs = [place for place, key in enumerate(keys) if key in across]
        ys = [place for place, key in enumerate(keys) if key in up]
        if xs and ys:
            return [(x, y) for x in xs[:2] for y in ys[:2]]
    rests = [[_beside(name, words) for name in names] for words in (LONGITUDES, LATITUDES)]
    ys_by_rest = {rest: place for place, rest in enumerate(rests[1]) if rest}
    pairs = [(x, ys_by_rest[rest]) for x, rest in enumerate(rests[0]) if rest in ys_by_rest]
    pairs = [(x, y) for x, y in pairs if not names_hemispheres(names[x], 0)] or pairs
    bare = [HEMISPHERE.sub("", name) for name in names]
    return pairs if pairs or bare == names else coordinate_pairs(bare)


def _beside(name: str, wanted: tuple[str, ...]) -> tuple[str, ...] | None:
    """The name's words with the wanted one blanked, if it has one."""
    words = words_of(name)
    return tuple("" if x in wanted else x for x in words) if set(words) & set(wanted) else None


def words_of(name: str) -> list[str]:
    return [each.lower() for each in WORD.findall(name[:100])]


def names_hemispheres(name: str, axis: int) -> bool:
    return bool(HEMISPHERE_COLUMNS[axis].search(" ".join(words_of(name))))


def is_latitude(name: str) -> bool:
    return _key(name) in LATITUDES or _beside(name, LATITUDES) is not None


def is_longitude(name: str) -> bool:
    return _key(name) in LONGITUDES or _beside(name, LONGITUDES) is not None


def geometry_columns(names: list[str], body: list[Row] | None = None) -> tuple[int, ...]:
    """Where the geometry is under this header, if anywhere. WKT wins over coordinates."""
    named = [place for place, name in enumerate(names) if _key(name) in WKT_NAMES]
    # Ours is the last column, and called WKT, with a number if an attribute has that name.
    named.sort(key=lambda place: (WKT_NAMES.index(_key(names[place])), -place))
    blank = []
    for place in named:
        cells = [row[place].strip() for _, row in body or () if place < len(row)]
        if any(WKT.match(each) or HEX_WKB.fullmatch(each) for each in cells):
            return (place,)
        if not any(cells):
            blank.append(place)
    pairs = coordinate_pairs(names)
    for place, name in enumerate(names) if not pairs else ():
        cells = [row[place] for _, row in body or () if place < len(row)]
        if _key(name) in SHAPE_NAMES and any(map(GEOJSON.match, cells)):
            return (place,)
    if blank and (not pairs or names[blank[0]].startswith("WKT")):
        return (blank[0],)
    return pairs[0] if len(pairs) == 1 else ()


def find(samples: dict[str, list[Row]], named: Sequence[Hashable] = ()) -> TableLayout:
    """From the first rows under each separator. `named` are the geometry's columns, if given."""

    def fit(layout: TableLayout) -> tuple[float, int]:
        return _fit([row for row in samples[layout.separator] if row[0] >= layout.header[0]])

    for method in [partial(_by_given, named)] if named else [_by_names, _by_content]:
        found = [each for key, sample in samples.items() if (each := method(sample, key))]
        if found:
            return max(found, key=fit)
    sample = samples[likeliest(samples)]
    if not sample:
        raise ReadError("it is empty. Copy or export it again")
    names = max((cells for _, cells in sample), key=len)
    if missing := [name for name in named if str(name) not in map(str.strip, names)]:
        there = first_few((each[:30] for each in names), 30)
        raise OptionError(f"it has no column {missing[0]!r}. Its columns seem to be: {there}")
    if len(pairs := coordinate_pairs(names)) > 1:
        clashing = first_few(dict.fromkeys(names[place] for pair in pairs for place in pair))
        raise ReadError(f"several columns could be its coordinates: {clashing}. {NAME_THEM}")
    raise ReadError(
        "it has no header that names a column of WKT, or columns of longitude and latitude. Its "
        f"columns seem to be: {first_few((each[:30] for each in names), 12)}. {NAME_THEM}"
    )


def likeliest(samples: dict[str, list[Row]]) -> str:
    """The separator under which the rows agree best."""
    return max(samples, key=lambda separator: _fit(samples[separator]))


def _fit(sample: list[Row]) -> tuple[float, int]:
    """How well rows agree with the first: the share that are as wide, then that width."""
    width = len(sample[0][1]) if sample else 0
    return sum(len(cells) == width for _, cells in sample) / max(len(sample), 1), width


def _by_given(named: Sequence[Hashable], sample: list[Row], separator: str) -> TableLayout | None:
    for row in sample:
        names = [each.strip() for each in row[1]]
        if set(named) <= set(names):
            return TableLayout(separator, row, tuple(names.index(str(x)) for x in named))
    return None


def _by_names(sample: list[Row], separator: str) -> TableLayout | None:
    for position, (_, cells) in enumerate(sample):
        if any(WKT.match(each) for each in cells):
            break
        # With the wrong separator, a header is one cell that has the right one in it.
        if len(cells) == 1 and re.search(r"[,;\t|]", cells[0]):
            continue
        if geometry := geometry_columns(cells, sample[position + 1 :]):
            return TableLayout(separator, sample[position], geometry)
    return None


def _by_content(sample: list[Row], separator: str) -> TableLayout | None:
    """WKT under any name. The header is the first of the fullest rows above it."""
    for position, (_, cells) in enumerate(sample):
        places = [
            place for place, each in enumerate(cells) if WKT.match(each) or GEOJSON.match(each)
        ]
        if places:
            filled = [sum(map(bool, row)) for _, row in sample[:position]]
            if len(places) > 1 or not filled:
                return None
            return TableLayout(separator, sample[filled.index(max(filled))], (places[0],))
    return None
