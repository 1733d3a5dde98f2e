"""Linear referencing: where on its line a place is, and how far from the start."""

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import lean_kernel
from geoquad.geometry.coordinates import Coordinates, of_paths
from geoquad.geometry.edge_index import END, FIRST_EDGE, PATH, EdgeIndex
from geoquad.geometry.hierarchy import next_meeting
from geoquad.geometry.measure.rulers import Ruler
from geoquad.geometry.nearest import foot, runs_of
from geoquad.geometry.overlay.substrings import SHARE, VERTEX, X, Y


def distances_at_vertices(lines: Coordinates, ruler: Ruler) -> Floats:
    """How far each vertex is along its feature. The gap between two parts has no length."""
    ends = np.roll(lines.xy, 1, axis=0)
    ends[lines.paths[:-1]] = lines.xy[lines.paths[:-1]]
    distances = _lengths(ends, lines.xy, ruler)
    _add_up(distances, lines.paths[lines.features])
    return distances


def distances_at(xy: Floats, at_vertices: Floats, locations: Floats, ruler: Ruler) -> Floats:
    """For locations as in `Substrings`, on lines whose vertices are `xy`."""
    vertex = locations[:, VERTEX].astype(np.int64)
    distances, inner = at_vertices[vertex], np.flatnonzero(locations[:, SHARE])
    distances[inner] += _lengths(xy[vertex[inner]], locations[inner, X:], ruler)
    distances[inner] = np.minimum(distances[inner], at_vertices[vertex[inner] + 1])
    return distances


def first_passes(index: EdgeIndex, lines: Ints, xy: Floats, reach: Floats) -> Floats:
    """The location where each of some lines first passes its point, within a reach that it does."""
    locations = np.empty((len(lines), 4))
    _first_passes(index, np.ascontiguousarray(lines), np.ascontiguousarray(xy), reach, locations)
    return locations


def _lengths(starts: Floats, ends: Floats, ruler: Ruler) -> Floats:
    steps = np.arange(len(starts) + 1)
    edges = of_paths(np.hstack([starts, ends]).reshape(-1, 2), 2 * steps, steps, 1)
    return ruler.lengths(edges, steps[:-1])


@lean_kernel
def _add_up(sums: Floats, starts: Ints) -> None:
    """Running sums of each feature's own, so that none depends on what else is in its batch."""
    for feature in range(len(starts) - 1):
        for i in range(starts[feature] + 1, starts[feature + 1]):
            sums[i] += sums[i - 1]


@lean_kernel
def _first_passes(index: EdgeIndex, lines: Ints, xy: Floats, reach: Floats, out: Floats) -> None:
    for k in range(len(lines)):
        x, y, enough = xy[k, 0], xy[k, 1], reach[k] * reach[k]
        around = x - reach[k], y - reach[k], x + reach[k], y + reach[k]
        run, stop = runs_of(index, lines[k])
        edge, share, least = index.runs[run, FIRST_EDGE], 0.0, np.inf
        while least > enough:
            run = next_meeting(index.run_boxes, len(index.runs), run, stop, around)
            if run >= stop:
                break
            last = index.paths[index.runs[run, PATH] + 1] - 2
            for i in range(index.runs[run, FIRST_EDGE], index.runs[run, END]):
                own, squared = foot(index.xy, i, x, y)
                comes_nearer = own == 1 and i < last and foot(index.xy, i + 1, x, y)[0] > 0
                if least > enough and squared < least and not comes_nearer:
                    edge, share, least = i, own, squared
            run += 1
        if share == 1:
            edge, share = edge + 1, 0.0
        after = edge + 1 if share > 0 else edge
        out[k, VERTEX], out[k, SHARE] = edge, share
        out[k, X] = index.xy[edge, 0] + share * (index.xy[after, 0] - index.xy[edge, 0])
        out[k, Y] = index.xy[edge, 1] + share * (index.xy[after, 1] - index.xy[edge, 1])
