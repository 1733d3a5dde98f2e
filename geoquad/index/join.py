"""Join two packed trees, or one with itself, in batches of bounded size."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import ZERO, helper, kernel
from geoquad._memory import usable_memory
from geoquad._threads import Pool, spans
from geoquad.errors import TooLargeError
from geoquad.index.build import CHILDREN, FIRST_CHILD, GROUP, START, STOP, Nodes, groups_meeting
from geoquad.index.lanes import lowest_lane, meeting_lanes

TASK_GROUPS = 512  # about a millisecond of work
TASK_PAIRS = 1 << 16
BATCH_TASKS = 32  # fixed, so that batches and their order do not depend on the threads
TRUSTED_PAIRS = 1 << 25  # half a GiB; past this, pairs are counted before they are stored


def pair_batches(
    left: Nodes, right: Nodes | None, pool: Pool, most: int = BATCH_TASKS
) -> Iterator[Ints]:
    """`(2, k)` ids of the boxes that meet, a few million at most at a time, near ones together.

    Without `right`, `left` is joined with itself: each pair once, the lower id first. A batch is
    the work of `most` tasks.
    """
    target = left if right is None else right
    within = groups_meeting(left, target.bounds[0]) if len(target.groups) else left.groups[:0]

    def join(groups: slice) -> tuple[Ints, int]:
        capacity, reached = TASK_PAIRS, 0
        while True:
            found = np.empty((2, capacity), np.int64)
            count, reached = _join(left, within[groups], target, right is None, found)
            if reached or groups.start == groups.stop:
                return found[:, :count], groups.start + reached
            capacity *= 4

    waiting = deque(spans(len(within), TASK_GROUPS))
    while waiting:
        tasks = [waiting.popleft() for _ in range(min(most, len(waiting)))]
        done = pool.map(join, tasks, "pairing") if len(tasks) > 1 else [join(tasks[0])]
        for task, (_, reached) in zip(tasks, done, strict=True):
            middle = (reached + task.stop) // 2
            halves = slice(reached, middle), slice(middle, task.stop)
            waiting.extend(half for half in halves if half.start < half.stop)
        yield np.concatenate([found for found, _ in done], axis=1)


def all_pairs(left: Nodes, right: Nodes | None, pool: Pool) -> Ints:
    """All of `pair_batches`, or a clear error where they would take the machine down."""
    held, total, most = [], 0, usable_memory() // 2 // 16
    too_many = TooLargeError(
        f"over {most:,} pairs of boxes meet, which would fill this machine's memory. "
        "Drop repeated boxes, or join a few boxes at a time."
    )
    if right is None and _has_pile(left, most):
        raise too_many
    for batch in pair_batches(left, right, pool):
        total += batch.shape[1]
        if total <= TRUSTED_PAIRS:
            held.append(batch)
        elif total > most:
            raise too_many
    if total <= TRUSTED_PAIRS:
        return held[0] if len(held) == 1 else np.concatenate(held, axis=1)
    held.clear()
    pairs, at = np.empty((2, total), np.int64), 0
    for batch in pair_batches(left, right, pool):
        pairs[:, at : at + batch.shape[1]] = batch
        at += batch.shape[1]
    return pairs


def _has_pile(tree: Nodes, pairs: int) -> bool:
    """Whether one node of identical boxes has more than `pairs`, which saves counting them."""
    least = (2 * pairs) ** 0.5 + 1
    if len(tree.boxes) < least:
        return False
    for node in np.flatnonzero(tree.links[:, STOP] - tree.links[:, START] >= least):
        boxes = tree.boxes[tree.links[node, START] : tree.links[node, STOP]]
        bounds = tree.bounds[node]
        if (boxes[0] == bounds).all() and (boxes == bounds).all():
            return True
    return False


@helper
def _meet(a: Floats, i: int, b: Floats, j: int) -> bool:
    return (a[i, 0] <= b[j, 2]) & (a[i, 2] >= b[j, 0]) & (a[i, 1] <= b[j, 3]) & (a[i, 3] >= b[j, 1])


@helper
def _near(left: Nodes, group: int, right: Nodes, earliest: int, stack: Ints, near: Ints) -> int:
    """List the right boxes, from `earliest` on, that meet a group's bounds."""
    stack[0], top, count = 0, 1, 0
    while top:
        top -= 1
        node = stack[top]
        if right.links[node, CHILDREN] == 0:
            # Each is written, and only a hit is counted: a branch here is often mispredicted.
            for j in range(max(right.links[node, START], earliest), right.links[node, STOP]):
                near[count] = j
                count += _meet(left.bounds, group, right.boxes, j)
        for child in range(
            right.links[node, FIRST_CHILD],
            right.links[node, FIRST_CHILD] + right.links[node, CHILDREN],
        ):
            stack[top] = child
            top += (right.links[child, STOP] > earliest) & _meet(
                left.bounds, group, right.bounds, child
            )
    return count


@kernel
def _join(left: Nodes, groups: Ints, right: Nodes, same: bool, found: Ints) -> tuple[int, int]:
    """Take each group down `right`. Returns the pairs written and the groups finished."""
    stack, near = np.empty(right.stack_size, np.int64), np.empty(len(right.boxes) + 1, np.int64)
    sides, count = np.empty((4, GROUP)), 0
    for finished in range(len(groups)):
        group, before = groups[finished], count
        start, stop = left.links[group, START], left.links[group, STOP]
        # One walk down the other tree serves the whole group.
        nearby = _near(left, group, right, start * same, stack, near)
        for first in range(start, stop, GROUP):
            size = min(stop - first, GROUP)
            lanes = (size + 15) // 16 * 16  # whole vectors, filled up with boxes that meet nothing
            for k in range(lanes):
                for side in range(4):
                    sides[side, k] = left.boxes[first + k, side] if k < size else np.nan
            for j in near[:nearby]:
                if count + size > found.shape[1]:
                    return before, finished
                box = right.boxes[j, 0], right.boxes[j, 1], right.boxes[j, 2], right.boxes[j, 3]
                bits, other = meeting_lanes(sides, ZERO, lanes, box), right.ids[j]
                if same:  # only the boxes before this one, so that each pair comes once
                    bits &= (1 << min(max(j - first, 0), GROUP)) - 1
                while bits:  # a pair for each bit that is set, the lowest first
                    own = left.ids[first + lowest_lane(bits)]
                    found[0, count] = min(own, other) if same else own
                    found[1, count] = max(own, other) if same else other
                    count += 1
                    bits &= bits - 1
    return count, len(groups)
