"""The public quadtree: a shell that checks its arguments, over the kernels beside it."""

import threading
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from geoquad._arrays import Floats, Ints
from geoquad._threads import Pool
from geoquad.errors import OptionError, counted
from geoquad.index import search
from geoquad.index.arguments import as_box, as_boxes, as_count, as_ids, plain_box, plain_id
from geoquad.index.build import CAPACITY, Nodes, build
from geoquad.index.drawing import draw_tree
from geoquad.index.join import all_pairs
from geoquad.index.store import SCANS_PER_PACK, BoxStore

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class QuadTree:
    """A spatial index of boxes that may be added, moved and removed.

    A box is ``(xmin, ymin, xmax, ymax)``, closed on all sides, and may lie anywhere. A refused
    call leaves the tree as it was. Several threads may search at once; a search that runs while
    another thread changes the tree may miss the boxes being changed.

    Parameters
    ----------
    boxes : array_like of shape (n, 4), optional
        The first boxes. Their ids are 0 to n - 1. They are copied.
    capacity : int, default 16
        The most boxes in a leaf.

    Examples
    --------
    >>> tree = QuadTree([(0, 0, 2, 2), (1, 1, 3, 3), (5, 5, 6, 6)])
    >>> tree.query((2, 2, 5, 5)).tolist()
    [0, 1, 2]
    >>> tree.pairs().tolist()
    [[0], [1]]
    """

    def __init__(self, boxes: ArrayLike | None = None, *, capacity: int = CAPACITY) -> None:
        self._store = BoxStore(as_count("capacity", capacity))
        self._lock = threading.Lock()
        self._next_id = 0
        if boxes is not None:
            many = as_boxes(boxes)
            self._store.load(np.arange(len(many)), many)
            self._next_id = len(many)

    def __len__(self) -> int:
        return self._store.live

    def __contains__(self, id: object) -> bool:
        """Whether a box has this id.

        >>> tree = QuadTree([(0, 0, 1, 1)])
        >>> 0 in tree, 1 in tree
        (True, False)
        """
        one = plain_id(id)
        with self._lock:
            return one is not None and self._store.has(one)

    def __getitem__(self, ids: ArrayLike) -> Floats:
        """A copy of the box of one id, or of the ``(n, 4)`` boxes of many.

        >>> QuadTree([(0, 0, 1, 1), (2, 2, 3, 4)])[1].tolist()
        [2.0, 2.0, 3.0, 4.0]
        """
        which = as_ids(ids)
        with self._lock:
            boxes = self._store.boxes_of(which)
        return boxes if plain_id(ids) is None else boxes[0]

    __iter__ = None  # else Python would count up through `tree[id]`, and fail at a removed id

    def __repr__(self) -> str:
        depth = self._packed().depths.max(initial=0)
        return f"<QuadTree of {len(self):,} box{'' if len(self) == 1 else 'es'}, depth {depth}>"

    def query(self, box: ArrayLike) -> Ints:
        """The ids of the boxes that meet `box`, sorted.

        >>> QuadTree([(0, 0, 1, 1), (1, 1, 2, 2)]).query((1.5, 1.5, 9, 9)).tolist()
        [1]
        """
        one = as_box(box)
        boxes, ids, rows, nodes = self._snapshot(1)
        found = search.query(
            boxes, ids, len(nodes.boxes), rows, nodes.bounds, nodes.links, nodes.stack_size, one
        )
        found.sort()
        return found

    @overload
    def nearest(
        self, box: ArrayLike, k: int = 1, *, return_distance: Literal[False] = False
    ) -> Ints: ...

    @overload
    def nearest(
        self, box: ArrayLike, k: int = 1, *, return_distance: Literal[True]
    ) -> tuple[Ints, Floats]: ...

    def nearest(
        self, box: ArrayLike, k: int = 1, *, return_distance: bool = False
    ) -> Ints | tuple[Ints, Floats]:
        """The ids of the `k` boxes nearest to `box`, nearest first; a tie goes to the lower id.

        An ``(n, 4)`` array of boxes gives ``(n, k)`` ids. `return_distance` adds the gaps between
        the boxes, in the same shape.

        >>> tree = QuadTree([(9, 9, 9, 9), (0, 0, 1, 1), (3, 0, 4, 1)])
        >>> tree.nearest((5, 0, 5, 0), k=2).tolist()
        [2, 1]
        >>> ids, gaps = tree.nearest([(5, 0, 5, 0), (9, 7, 9, 7)], return_distance=True)
        >>> ids.tolist(), gaps.tolist()
        ([[2], [0]], [[1.0], [2.0]])
        """
        places, k = as_boxes(box), as_count("k", k)
        with self._lock:  # throughout, since the search counts on there being `k` boxes
            store = self._store
            store.charge(8 * len(places))  # a heap makes loose boxes this much dearer
            nodes, boxes = store.nodes, store.boxes[: store.rows]
            ids, gaps = search.nearest(
                boxes, store.ids, store.packed, nodes.bounds, nodes.links, places, min(k, len(self))
            )
        if len(places) == 1 and np.ndim(box) == 1:
            ids, gaps = ids[0], gaps[0]
        return (ids, gaps) if return_distance else ids

    def join(self, boxes: "ArrayLike | QuadTree") -> Ints:
        """Each meeting of one of `boxes` with a box in the tree.

        Returns
        -------
        ndarray of shape (2, k)
            Positions in `boxes` (ids, if it is a tree), and ids in this tree. The order of the
            pairs is repeatable, but not sorted.

        Examples
        --------
        >>> QuadTree([(0, 0, 1, 1), (4, 4, 5, 5)]).join([(5, 5, 6, 6)]).tolist()
        [[0], [1]]
        """
        left = boxes._packed() if isinstance(boxes, QuadTree) else build(as_boxes(boxes))
        rows, ids, used, nodes = self._snapshot(SCANS_PER_PACK)  # the loose boxes are packed apart
        pairs = all_pairs(left, nodes, Pool())
        loose = len(nodes.boxes) + np.flatnonzero(~np.isnan(rows[len(nodes.boxes) : used, 0]))
        if not len(loose):
            return pairs
        rest = build(rows[loose])
        rest = rest._replace(ids=ids[loose[rest.ids]])
        return np.concatenate([pairs, all_pairs(left, rest, Pool())], axis=1)

    def pairs(self) -> Ints:
        """Each pair of boxes in the tree that meet, once.

        Returns
        -------
        ndarray of shape (2, k)
            Ids, the lower in the first row. The order of the pairs is repeatable, but not sorted.

        Examples
        --------
        >>> QuadTree([(0, 0, 1, 1), (7, 7, 8, 8), (1, 1, 2, 2)]).pairs().tolist()
        [[0], [2]]
        """
        return all_pairs(self._packed(), None, Pool())

    def insert(self, boxes: ArrayLike) -> Ints:
        """Add one box or many, and return an array of their ids. An id is never used again.

        >>> QuadTree([(0, 0, 1, 1)]).insert([(2, 2, 3, 3), (4, 4, 5, 5)]).tolist()
        [1, 2]
        """
        if one := plain_box(boxes):
            with self._lock:
                id = self._next_id
                self._store.add_one(id, one)
                self._next_id = id + 1
            return np.array([id])
        many = as_boxes(boxes)
        with self._lock:
            ids = np.arange(self._next_id, self._next_id + len(many))
            self._store.add(ids, many)
            self._next_id += len(many)
        return ids

    def move(self, ids: ArrayLike, boxes: ArrayLike) -> None:
        """Give each of `ids` a new box.

        >>> tree = QuadTree([(0, 0, 1, 1)])
        >>> tree.move(0, (8, 8, 9, 9))
        >>> tree.query((9, 9, 9, 9)).tolist()
        [0]
        """
        if (id := plain_id(ids)) is not None and (one := plain_box(boxes)):
            with self._lock:
                return self._store.move_one(id, one)
        which, many = as_ids(ids), as_boxes(boxes)
        if len(which) != len(many):
            raise OptionError(
                f"move() needs one box for each id, and got {len(many):,} for "
                f"{counted(len(which), 'id')}."
            )
        with self._lock:
            self._store.move(which, many)

    def remove(self, ids: ArrayLike) -> None:
        """Take one id or many out of the tree.

        >>> tree = QuadTree([(0, 0, 1, 1), (0, 0, 1, 1)])
        >>> tree.remove(0)
        >>> len(tree)
        1
        """
        which = as_ids(ids)
        with self._lock:
            self._store.remove(which)

    def cells(self) -> tuple[Floats, Ints]:
        """The nodes' squares, as an ``(m, 4)`` array, and their depths, for drawing.

        A square holds the centres of its node's boxes. Each depth has half the side of the last.

        >>> squares, depths = QuadTree([(0, 0, 0, 0), (4, 4, 4, 4)], capacity=1).cells()
        >>> squares.tolist(), depths.tolist()
        ([[0.0, 0.0, 4.0, 4.0], [0.0, 0.0, 2.0, 2.0], [2.0, 2.0, 4.0, 4.0]], [0, 1, 1])
        """
        nodes = self._packed(afresh=True)
        return nodes.squares.copy(), nodes.depths.copy()

    def plot(self, query: ArrayLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the cells and boxes, and a `query` box with its candidates, on `ax` or a new figure.

        >>> ax = QuadTree([(0, 0, 1, 1), (4, 4, 5, 5)]).plot((0, 0, 2, 2))
        >>> [entry.get_text() for entry in ax.get_legend().get_texts()]
        ['cells (1)', 'other boxes (1)', 'candidates (1)', 'query']
        """
        one, cells = None if query is None else as_box(query), self.cells()
        with self._lock:
            ids, boxes = self._store.contents()
        found = np.isin(ids, [] if one is None else self.query(one))
        return draw_tree(repr(self)[1:-1], cells, boxes, one and np.array(one), found, ax)

    def _packed(self, *, afresh: bool = False) -> Nodes:
        with self._lock:
            return self._store.pack(afresh=afresh)

    def _snapshot(self, scans: int) -> tuple[Floats, Ints, int, Nodes]:
        """Arrays for a search. Packing makes new ones, so other searches are not disturbed."""
        with self._lock:
            store = self._store
            store.charge(scans)
            return store.boxes, store.ids, store.rows, store.nodes

    # A pickle holds the boxes and not the nodes, so the layout is free to change.
    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            ids, boxes = self._store.contents()
            capacity, next_id = self._store.capacity, self._next_id
        return {"ids": ids, "boxes": boxes, "capacity": capacity, "next_id": next_id}

    def __setstate__(self, state: dict[str, Any]) -> None:
        QuadTree.__init__(self, capacity=state["capacity"])
        self._store.load(state["ids"].copy(), state["boxes"].copy())
        self._next_id = state["next_id"]
