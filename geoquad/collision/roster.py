"""Which body is in which row, as bodies come and go. Rows are in the order of ids."""

import numpy as np

from geoquad._arrays import Ints, appended, offsets, ranges
from geoquad.collision.bodies import COUNT, FIRST, FIRST_BOX, Bodies, box_rows, circles
from geoquad.errors import OptionError
from geoquad.index.store import look_up, refuse_repeats

REMOVED = -1


class Roster:
    """Its arrays have spare capacity, after the rows in use."""

    def __init__(self) -> None:
        self.bodies = circles(np.empty(0))
        self.ids = np.empty(0, np.int64)
        self.teams = np.empty(0, np.int64)  # each row's group, as a small number; or REMOVED
        self.rows = self.vertices = self.edge_boxes = self.live = self.next_id = 0
        self._waste = 0  # rows and vertices of removed bodies

    def add(self, new: Bodies, teams: Ints) -> Ints:
        """Take bodies that are in their places, and return their ids."""
        ids = np.arange(self.next_id, self.next_id + len(teams))
        new.spans[:, FIRST] += self.vertices
        new.spans[:, FIRST_BOX] += self.edge_boxes
        used = *[self.rows] * 3, *[self.vertices] * 3, self.edge_boxes
        self.bodies = Bodies(*map(appended, self.bodies, used, new))
        self.ids = appended(self.ids, self.rows, ids)
        self.teams = appended(self.teams, self.rows, teams)
        self.rows, self.live, self.next_id = (
            n + len(ids) for n in (self.rows, self.live, self.next_id)
        )
        self.vertices += len(new.xy)
        self.edge_boxes += len(new.edge_boxes)
        return ids

    def rows_of(self, ids: Ints) -> Ints:
        rows = np.empty(len(ids), np.int64)
        if (missing := look_up(self.ids[: self.rows], self.teams, ids, rows)) >= 0:
            raise OptionError(
                f"id {ids[missing]} is not in the world: it was removed, or never given out. "
                "Use the ids that add() and add_circles() returned."
            )
        refuse_repeats(ids)
        return rows

    def members(self, team: int | None) -> Ints:
        teams = self.teams[: self.rows]
        return np.flatnonzero(teams != REMOVED if team is None else teams == team)

    def remove(self, rows: Ints) -> bool:
        """Returns whether the other bodies changed rows."""
        self.teams[rows] = REMOVED
        self.live -= len(rows)
        self._waste += len(rows) + int(self.bodies.spans[rows, COUNT].sum())
        if wasteful := 2 * self._waste > self.rows + self.vertices + 64:
            self._compact()
        return wasteful

    def _compact(self) -> None:
        rows, old = self.members(None), self.bodies
        spans = old.spans[rows]
        counts, box_counts = spans[:, COUNT], box_rows(spans[:, COUNT])
        vertices = ranges(spans[:, FIRST], counts)
        edge_boxes = ranges(spans[:, FIRST_BOX], box_counts)
        keep = *[rows] * 3, *[vertices] * 3, edge_boxes
        self.bodies = Bodies(*(array[some] for array, some in zip(old, keep, strict=True)))
        self.bodies.spans[:, FIRST] = offsets(counts)[:-1]
        self.bodies.spans[:, FIRST_BOX] = offsets(box_counts)[:-1]
        self.ids, self.teams = self.ids[rows], self.teams[rows]
        self.rows, self.vertices, self.edge_boxes = len(rows), len(vertices), len(edge_boxes)
        self._waste = 0
