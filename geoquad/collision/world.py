"""The public world: a shell that checks its arguments, over the kernels beside it."""

from collections import Counter

import numpy as np
import shapely
from numpy.typing import ArrayLike

from geoquad._arrays import Floats, Ints
from geoquad._threads import Pool
from geoquad.collision import arguments
from geoquad.collision.arguments import as_group, as_groups, as_numbers, as_points, one_each
from geoquad.collision.bodies import Bodies, circles, place
from geoquad.collision.contacts import Contacts, changes
from geoquad.collision.meeting import meeting_keys
from geoquad.collision.parting import contacts_of
from geoquad.collision.roster import Roster
from geoquad.collision.sweeping import NEVER, cast, first_touches
from geoquad.collision.trees import STILL, FollowingTree
from geoquad.errors import GeometryError, OptionError, counted
from geoquad.geometry import parts
from geoquad.index import search
from geoquad.index.arguments import as_ids
from geoquad.index.build import Nodes
from geoquad.index.join import all_pairs

_NO_NUMBERS, _NO_PAIRS = np.empty(0), np.empty((2, 0), np.int64)
_BEFORE = -1  # the frame in which bodies are first placed


class World:
    """Circles, polygons and lines that move and turn, and the exact collisions among them.

    Coordinates are plain numbers. Bodies are closed, so touching counts. A refused call leaves the
    world as it was. A world is for one thread at a time.

    Examples
    --------
    >>> world = World()
    >>> ball = world.add_circles((0, 0), 1)
    >>> wall = world.add(shapely.box(0, -5, 1, 5), (3, 0))
    >>> world.move(ball, (2.5, 0))
    >>> contacts = world.step()
    >>> contacts.began.tolist(), contacts.normals.tolist(), contacts.depths.tolist()
    ([[0], [1]], [[1.0, 0.0]], [0.5])
    """

    def __init__(self) -> None:
        self._roster = Roster()
        self._teams: dict[int, int] = {}  # a small number for each group
        # These two are by team, and under None for all bodies.
        self._trees: dict[int | None, FollowingTree] = {}
        self._moves: Counter[int | None] = Counter()
        # These two are by `groups`: the last pairs, and which were asked for in this frame.
        self._touching: dict[tuple[int, int] | None, Ints] = {}
        self._stepped: set[tuple[int, int] | None] = set()
        self._frame = 0

    def __len__(self) -> int:
        return self._roster.live

    def __repr__(self) -> str:
        return f"<World of {len(self):,} {'body' if len(self) == 1 else 'bodies'}>"

    def add_circles(self, centres: ArrayLike, radii: ArrayLike, group: int = 0) -> Ints:
        """Add one circle or many, and return an array of their ids. An id is never used again.

        >>> World().add_circles([(0, 0), (5, 0)], 2).tolist()
        [0, 1]
        """
        centres, radii = one_each(
            centres=as_points("centres", centres), radii=as_numbers("radii", radii, 0)
        )
        return self._add(circles(radii), centres, as_group(group))

    def add(
        self, shapes: shapely.Geometry | ArrayLike, positions: ArrayLike, group: int = 0
    ) -> Ints:
        """Add Shapely polygons or lines, and return an array of their ids.

        Each is drawn about its own origin, which is put at its position and is what it turns about.
        One shape may serve for many positions.

        >>> World().add(shapely.box(-1, -1, 1, 1), [(0, 0), (5, 0)]).tolist()
        [0, 1]
        """
        shapes, positions = one_each(
            shapes=arguments.as_shapes(shapes), positions=as_points("positions", positions)
        )
        return self._add(arguments.bodies_of(shapes), positions, as_group(group))

    def move(self, ids: ArrayLike, positions: ArrayLike, angles: ArrayLike | None = None) -> None:
        """Put bodies in new places. `angles` are radians counter-clockwise from as they were drawn.

        Without `angles`, each keeps the one that it has.

        >>> world = World()
        >>> oar = world.add(shapely.LineString([(0, 0), (4, 0)]), (0, 0))
        >>> world.move(oar, (1, 1), np.pi / 2)
        >>> world.query((1, 5)).tolist()
        [0]
        """
        roster, places = self._roster, as_points("positions", positions)
        rows = roster.rows_of(as_ids(ids))
        turns = _NO_NUMBERS if angles is None else as_numbers("angles", angles)
        if len(places) != len(rows) or (angles is not None and len(turns) not in (1, len(rows))):
            also = "" if angles is None else f" and {counted(len(turns), 'angle')}"
            raise OptionError(
                f"move() got {counted(len(places), 'position')}{also} for "
                f"{counted(len(rows), 'id')}. Give one for each id."
            )
        if self._stepped:
            self._next_frame()
        turns = turns.repeat(len(rows)) if len(turns) == 1 else turns
        place(roster.bodies, rows, places, turns, self._frame)
        self._moves.update([None, *self._teams_of(rows)])

    def remove(self, ids: ArrayLike) -> None:
        """Take bodies out. Their contacts are in the next step's `ended`.

        >>> world = World()
        >>> world.remove(world.add_circles((0, 0), 1))
        >>> len(world)
        0
        """
        rows = self._roster.rows_of(as_ids(ids))
        if len(rows):
            self._forget_trees(self._teams_of(rows))
            if self._roster.remove(rows):
                self._trees.clear()

    def step(self, groups: tuple[int, int] | None = None, swept: bool = False) -> Contacts:
        """Find the bodies that meet.

        Parameters
        ----------
        groups : (int, int), optional
            Only the bodies of one group against those of the other, which may be the same.
        swept : bool
            Each body slides straight from its place at the last step, at its new angle, so that a
            fast one cannot pass through another. Steps for different `groups`, with no `move`
            between them, see the same motion.

        Returns
        -------
        Contacts
            With `pairs`, `began`, `ended`, `normals`, `depths` and `times`.

        Examples
        --------
        >>> world = World()
        >>> wall = world.add(shapely.LineString([(0, -5), (0, 5)]), (0, 0))
        >>> bullet = world.add_circles((-26, 0), 1)
        >>> world.move(bullet, (74, 0))
        >>> world.step(swept=True).times.tolist()
        [0.25]
        """
        key = None if groups is None else as_groups(groups)
        if key in self._stepped:
            self._next_frame()
        bodies, frame = self._roster.bodies, self._frame
        candidates = self._candidates(key, frame if swept else STILL)
        if swept:
            firsts, shares = first_touches(bodies, candidates, frame)
            keys, met = candidates[0] << 32 | candidates[1], np.flatnonzero(firsts != NEVER)
            met = met[keys[met].argsort()]
            keys, times, shares = keys[met], firsts[met], shares[met]
        else:
            keys, times, shares = meeting_keys(bodies, bodies, candidates), None, _NO_NUMBERS
            keys.sort()
        pairs, normals, depths = contacts_of(bodies, self._roster.ids, keys, shares, frame)
        began, ended = changes(self._touching.get(key, _NO_PAIRS), pairs)
        self._touching[key] = pairs.copy()
        self._stepped.add(key)
        return Contacts(pairs, began, ended, normals, depths, times)

    def raycast(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        length: ArrayLike = np.inf,
        group: int | None = None,
    ) -> tuple[Ints, Floats]:
        """The first body that each ray hits within `length`, and how far off that is.

        A ray that hits none gives -1 and infinity. One that starts in a body hits it at 0, so use
        `group` to look past the body that casts it. A tie goes to the lower id.

        >>> world = World()
        >>> ball = world.add_circles((10, 0), 2)
        >>> ids, distances = world.raycast((0, 0), [(1, 0), (0, 1)])
        >>> ids.tolist(), distances.tolist()
        ([0, -1], [8.0, inf])
        """
        ways = as_points("directions", directions)
        if len(none := np.flatnonzero(~ways.any(axis=1))):
            raise GeometryError(f"directions[{none[0]}] is (0, 0), which points nowhere.")
        rays = one_each(
            origins=as_points("origins", origins),
            directions=ways,
            lengths=as_numbers("length", length, 0, np.inf),
        )
        tree = self._tree(None if group is None else as_group(group))
        rows, distances = cast(self._roster.bodies, tree, *rays)
        rows[rows >= 0] = self._roster.ids[rows[rows >= 0]]
        return rows, distances

    def query(self, shape: shapely.Geometry) -> Ints:
        """The ids of the bodies that meet a point `(x, y)` or a Shapely geometry, sorted.

        >>> world = World()
        >>> balls = world.add_circles([(0, 0), (9, 0)], 2)
        >>> world.query(shapely.box(2, -1, 3, 1)).tolist()
        [0]
        """
        if not isinstance(shape, shapely.Geometry):
            point = as_points("the point", shape, "(x, y). For a box, give shapely.box(...)")
            if len(point) != 1:
                raise GeometryError("query() takes one point. For many, give a shapely.MultiPoint.")
            return self._meeting(_placed(circles(np.zeros(1)), point))
        singles = parts.explode(arguments.as_shapes(shape))[0]
        is_point = shapely.get_dimensions(singles) == 0
        points, others = shapely.get_coordinates(singles[is_point]), singles[~is_point]
        return np.union1d(
            self._meeting(_placed(circles(np.zeros(len(points))), points)),
            self._meeting(_placed(arguments.bodies_of(others), np.zeros((len(others), 2)))),
        )

    def _add(self, new: Bodies, positions: Floats, group: int) -> Ints:
        team = self._teams.setdefault(group, len(self._teams))
        if len(positions):
            self._forget_trees([team])
        return self._roster.add(_placed(new, positions), np.full(len(positions), team))

    def _teams_of(self, rows: Ints) -> list[int]:
        if len(self._teams) == 1:
            return [0]
        return np.bincount(self._roster.teams[rows]).nonzero()[0].tolist()

    def _forget_trees(self, teams: list[int]) -> None:
        for team in None, *teams:
            self._trees.pop(team, None)

    def _next_frame(self) -> None:
        self._frame += 1
        self._stepped.clear()

    def _tree(self, group: int | None, frame: int = STILL) -> Nodes:
        team = None if group is None else self._teams.setdefault(group, len(self._teams))
        if team not in self._trees:
            self._trees[team] = FollowingTree(self._roster.members(team))
        moves = self._moves[team]  # bodies that never moved have no way to hold
        return self._trees[team].over(self._roster.bodies, moves, frame if moves else STILL)

    def _candidates(self, groups: tuple[int, int] | None, frame: int) -> Ints:
        """Pairs of rows whose boxes meet, the lower first."""
        if groups is None or groups[0] == groups[1]:
            return all_pairs(self._tree(groups and groups[0], frame), None, Pool())
        trees = sorted((self._tree(group, frame) for group in groups), key=lambda x: len(x.ids))
        pairs = all_pairs(trees[0], trees[1], Pool())
        return np.stack([pairs.min(axis=0), pairs.max(axis=0)])

    def _meeting(self, probes: Bodies) -> Ints:
        tree, found = self._tree(None), [_NO_PAIRS[0]]
        nodes = len(tree.ids), len(tree.ids), tree.bounds, tree.links, tree.stack_size
        for probe, box in enumerate(probes.boxes.tolist()):
            rows = search.query(tree.boxes, tree.ids, *nodes, tuple(box))
            pairs = np.stack([rows, np.full(len(rows), probe)])
            found.append(meeting_keys(self._roster.bodies, probes, pairs) >> 32)
        return self._roster.ids[np.unique(np.concatenate(found))]


def _placed(new: Bodies, positions: Floats) -> Bodies:
    place(new, np.arange(len(positions)), positions, _NO_NUMBERS, _BEFORE)
    return new
