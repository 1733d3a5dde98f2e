"""The overlap table by brute force, with plain Shapely, in the plane."""

import itertools
import warnings

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoquad


def series(*geometries, crs=None):
    """A GeoSeries from WKT, geometries or boxes."""

    def one(item):
        if isinstance(item, tuple):
            return shapely.box(*item)
        return shapely.from_wkt(item) if isinstance(item, str) else item

    return gpd.GeoSeries([one(item) for item in geometries], crs=crs)


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", geoquad.GeoquadWarning)
        return function(*arguments, **options)


def singles(geometry):
    if not hasattr(geometry, "geoms"):
        return [] if geometry.is_empty else [geometry]
    return [single for part in geometry.geoms for single in singles(part)]


def top(geometry, measure=lambda size, body: size):
    """A geometry's parts of highest dimension, as (dimension, size, their union)."""
    dimension = max(shapely.get_dimensions(singles(geometry)))
    body = shapely.union_all(
        [s for s in singles(geometry) if shapely.get_dimensions(s) == dimension]
    )
    size = [len(singles(body)), body.length, body.area][dimension]
    return dimension, measure(size, body) if dimension else size, body


def passes(line, polygon=None):
    """Each edge of a line as it is drawn, or its stretches in a polygon: one GEOS call for each."""
    paths = [shapely.get_coordinates(part) for part in singles(line) if part.length]
    edges = [shapely.LineString(ends) for xy in paths for ends in itertools.pairwise(xy)]
    edges = [edge for edge in edges if edge.length]
    if polygon is not None:
        edges = [edge.intersection(polygon) for edge in edges]
    return shapely.MultiLineString([s for edge in edges for s in singles(edge) if s.length])


def as_drawn(line, polygon=None, measure=lambda size, body: size):
    """The length of a line, or of its part in a polygon, with every pass counted."""
    every = passes(line, polygon and top(polygon)[2])
    if polygon and polygon.geom_type == "GeometryCollection":  # on its lines, it counts once
        lines = [part for part in singles(polygon) if part.geom_type == "LineString"]
        shared = passes(top(line)[2].intersection(shapely.MultiLineString(lines)))
        every = shapely.MultiLineString([*every.geoms, *shared.geoms])
    return measure(every.length, every)


def holds(outer, inner):
    """`covers`, part by part: GEOS denies that a collection with a point covers its own polygon."""
    solid = top(outer)[2]
    return all((solid if p.geom_type == "Polygon" else outer).covers(p) for p in singles(inner))


def brute_force(left, right=None, touching=False, measure=lambda size, body: size):
    """Rows as dictionaries. Only for valid shapes on which rounding does not matter.

    `measure` takes a size in the plane, and its geometry, to the size that is wanted.
    """
    a, b = list(left), list(left if right is None else right)
    rows, tops = [], [[top(shape, measure) for shape in side] for side in (a, b)]
    for i, j in itertools.product(range(len(a)), range(len(b))):
        if (right is None and i >= j) or not shapely.intersects(a[i], b[j]):
            continue
        meet = shapely.relate_pattern(a[i], b[j], "T********")
        if not (meet or touching):
            continue
        dimension, size, body = top(a[i].intersection(b[j]), measure)
        (da, sa, _), (db, sb, _) = tops[0][i], tops[1][j]
        if (da, db) == (1, 2) and dimension == 1:
            size, sa = as_drawn(a[i], b[j], measure), as_drawn(a[i], None, measure)
        if (da, db) == (2, 1) and dimension == 1:
            size, sb = as_drawn(b[j], a[i], measure), as_drawn(b[j], None, measure)
        covers = holds(a[i], b[j]) + 2 * holds(b[j], a[i])
        if dimension == 1:  # a collection may hold a line whose passes it does not all count
            sa, sb = size if covers & 2 else sa, size if covers & 1 else sb
        common = size if dimension == da else 0
        rows.append(
            {
                "left_id": i,
                "right_id": j,
                "relation": ["partial", "contains", "within", "equal"][covers]
                if meet
                else "touches",
                "overlap_area": size if dimension == 2 else 0,
                "overlap_length": size if dimension == 1 else 0,
                "left_share": size / sa if dimension == da else 0,
                "right_share": size / sb if dimension == db else 0,
                "iou": common / (sa + sb - common) if da == db else np.nan,
                "geometry": body,
            }
        )
    return rows


def assert_rows(table, expected, rel=1e-9, within=1e-7):
    """`table` has these rows, with valid geometries no further than `within` from theirs."""
    named = [(row["left_id"], row["right_id"], row["relation"]) for row in expected]
    assert list(zip(table.left_id, table.right_id, table.relation, strict=True)) == named
    for column in "overlap_area", "overlap_length", "left_share", "right_share", "iou":
        values = [row[column] for row in expected]
        assert table[column].tolist() == pytest.approx(values, rel=rel, abs=rel, nan_ok=True), (
            column
        )
    assert table.is_valid.all()
    for got, row in zip(table.geometry, expected, strict=True):
        want = row["geometry"]
        assert shapely.get_dimensions(got) == shapely.get_dimensions(want)
        if (
            shapely.get_dimensions(got) == 1
        ):  # GEOS's thin buffer of a line may miss the line itself
            assert shapely.hausdorff_distance(got, want, densify=0.5) <= within
        else:
            assert got.equals(want) or (
                got.buffer(within).covers(want) and want.buffer(within).covers(got)
            )


def by_strips(shape, distance):
    """A buffer, from that of each edge alone, united on a grid."""
    xy, path = shapely.get_coordinates(
        shapely.get_rings(shape) if shape.area else shape, return_index=True
    )
    edges = np.stack([xy[:-1], xy[1:]], axis=1)[path[:-1] == path[1:]]
    strips = shapely.buffer(shapely.linestrings(edges), abs(distance), quad_segs=16)
    band = shapely.union_all(strips, grid_size=1e-6)
    return (
        shape.union(band, grid_size=1e-6)
        if distance > 0
        else shape.difference(band, grid_size=1e-6)
    )


def edges_of(lines):
    """Every edge as drawn: its ends, its line, and how far along that it starts."""
    parts, owner = shapely.get_parts(lines, return_index=True)
    xy, part = shapely.get_coordinates(parts, return_index=True)
    real = (part[:-1] == part[1:]) & (xy[:-1] != xy[1:]).any(axis=1)
    ends, line = np.stack([xy[:-1], xy[1:]], axis=1)[real], owner[part[:-1][real]]
    lengths = np.hypot(*(ends[:, 1] - ends[:, 0]).T)
    jumps = (ends[:, 0] != np.roll(ends[:, 1], 1, axis=0)).any(axis=1)  # which break a span
    starts = (lengths + 1e-6 * jumps).cumsum() - lengths
    return ends, line, starts - starts[np.searchsorted(line, line)]


def merged_spans(spans, keys=("left", "right"), gap=1e-7):
    """A table of `start` and `stop`, with those that meet made one."""
    spans, keys = spans.sort_values([*keys, "start"]), list(keys)
    reached = spans.assign(stop=spans.groupby(keys).stop.cummax()).groupby(keys).stop.shift()
    run = (~(spans.start <= reached + gap)).cumsum().rename("run")
    merged = spans.groupby([*keys, run]).agg({"start": "min", "stop": "max"}).reset_index()
    return merged.assign(length=merged.stop - merged.start)


def _spans_in(ends, line, starts, edge, polygons, right):
    pieces, k = shapely.get_parts(
        shapely.intersection(shapely.linestrings(ends[edge]), polygons), return_index=True
    )
    pieces, k = pieces[shapely.length(pieces) > 0], k[shapely.length(pieces) > 0]
    origins = shapely.points(ends[edge[k], 0])
    tips = [shapely.distance(origins, shapely.get_point(pieces, n)) for n in (0, -1)]
    start, stop = np.sort(tips, axis=0) + starts[edge[k]]
    spans = {"left": line[edge[k]], "right": right[k], "start": start, "stop": stop}
    return merged_spans(pd.DataFrame(spans))


def spans_inside(lines, polygons):
    """From how far along to how far each line is in each polygon."""
    ends, line, starts = edges_of(lines)
    edge, j = shapely.STRtree(polygons).query(shapely.linestrings(ends), "intersects")
    return _spans_in(ends, line, starts, edge, polygons[j], j)


def directions_of(lines, tolerance):
    """Two for each edge: its own, and if it is short, that of Douglas and Peucker's edge there."""

    def courses(xy):
        off = shapely.distance(shapely.points(xy), shapely.LineString(xy[[0, -1]]))
        if off.max() <= tolerance:
            return [xy[-1] - xy[0]] * (len(xy) - 1)
        return courses(xy[: off.argmax() + 1]) + courses(xy[off.argmax() :])

    paths = [shapely.get_coordinates(path) for path in shapely.get_parts(lines)]
    own = np.concatenate([np.diff(xy, axis=0) for xy in paths]) @ [1, 1j]
    wider = np.concatenate([courses(xy) for xy in paths]) @ [1, 1j]
    return np.c_[own, np.where((abs(own) < 4 * tolerance) & (wider != 0), wider, own)][own != 0]


def spans_alongside(lines, others, tolerance):
    """The same, for where each is in the buffer of an edge of another that is all but parallel."""
    (ends, line, starts), (theirs, other, _) = edges_of(lines), edges_of(others)
    near = shapely.linestrings(theirs)
    edge, j = shapely.STRtree(near).query(shapely.linestrings(ends), "dwithin", tolerance)
    a, b = directions_of(lines, tolerance)[edge], directions_of(others, tolerance)[j]
    parallel = (abs(np.sin(np.angle(a[:, :, None] / b[:, None]))) <= 0.5).any(axis=(1, 2))
    edge, j = edge[parallel], j[parallel]
    strips = shapely.buffer(near[j], tolerance, quad_segs=128)
    return _spans_in(ends, line, starts, edge, strips, other[j])
