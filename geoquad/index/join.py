"""Join two packed trees, or one with itself, in batches of bounded size."""

import os
from collections import deque
from collections.abc import Iterator

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import helper, kernel
from geoquad._threads import Pool, spans
from geoquad.errors import TooLargeError
from geoquad.index.build import Nodes

TASK_LEAVES = 2048  # about a millisecond of work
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

    def join(leaves: slice) -> tuple[Ints, int]:
        room, reached = TASK_PAIRS, 0
        while True:
            found = np.empty((2, room), np.int64)
            count, reached = _join(left, left.leaves[leaves], target, right is None, found)
            if reached or leaves.start == leaves.stop:
                return found[:, :count], leaves.start + reached
            room *= 4

    waiting = deque(spans(len(left.leaves) if len(target.leaves) else 0, TASK_LEAVES))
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
    kept, total, most = [], 0, _memory() // 2 // 16
    for batch in pair_batches(left, right, pool):
        total += batch.shape[1]
        if total <= TRUSTED_PAIRS:
            kept.append(batch)
        elif total > most:
            raise TooLargeError(
                f"over {most:,} pairs of boxes meet, which would fill this machine's memory. "
                "Drop repeated boxes, or join a few boxes at a time."
            )
    if total <= TRUSTED_PAIRS:
        return kept[0] if len(kept) == 1 else np.concatenate(kept, axis=1)
    kept.clear()
    pairs, at = np.empty((2, total), np.int64), 0
    for batch in pair_batches(left, right, pool):
        pairs[:, at : at + batch.shape[1]] = batch
        at += batch.shape[1]
    return pairs


def _memory() -> int:
    if not hasattr(os, "sysconf"):  # Windows refuses an allocation that it cannot back
        return 1 << 36
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@helper
def _meet(a: Floats, i: int, b: Floats, j: int) -> bool:
    return (a[i, 0] <= b[j, 2]) & (a[i, 2] >= b[j, 0]) & (a[i, 1] <= b[j, 3]) & (a[i, 3] >= b[j, 1])


@helper
def _join_leaves(
    left: Nodes, leaf: int, right: Nodes, other: int, same: bool, found: Ints, count: int
) -> int:
    """Append the pairs between two leaves. Returns the new count, or -1 if they may not fit."""
    start, stop = right.links[other, 0], right.links[other, 1]
    for i in range(left.links[leaf, 0], left.links[leaf, 1]):
        if not _meet(left.boxes, i, right.bounds, other):
            continue
        if count + stop - start > found.shape[1]:
            return -1
        x0, y0, x1, y1 = left.boxes[i, 0], left.boxes[i, 1], left.boxes[i, 2], left.boxes[i, 3]
        # Every pair is written, and only a hit is counted: a branch here is mispredicted often.
        for j in range(max(start, i + 1) if same else start, stop):
            found[0, count], found[1, count] = i, j
            wide = (x0 <= right.boxes[j, 2]) & (x1 >= right.boxes[j, 0])
            count += wide & (y0 <= right.boxes[j, 3]) & (y1 >= right.boxes[j, 1])
    return count


@kernel
def _join(left: Nodes, leaves: Ints, right: Nodes, same: bool, found: Ints) -> tuple[int, int]:
    """Take each leaf down `right`. Returns the pairs written and the leaves finished."""
    stack = np.empty(right.stack_size + 1, np.int64)
    count = finished = 0
    for leaf in leaves:
        before = count
        earliest = left.links[leaf, 0] if same else 0
        stack[0], top = 0, 1
        while top and count >= 0:
            top -= 1
            node = stack[top]
            if right.links[node, 3] == 0:
                count = _join_leaves(left, leaf, right, node, same, found, count)
            for child in range(right.links[node, 2], right.links[node, 2] + right.links[node, 3]):
                stack[top] = child
                ahead = right.links[child, 1] > earliest
                top += ahead & _meet(left.bounds, leaf, right.bounds, child)
        if count < 0:
            count = before
            break
        finished += 1
    for k in range(count):
        i, j = left.ids[found[0, k]], right.ids[found[1, k]]
        found[0, k], found[1, k] = (min(i, j), max(i, j)) if same else (i, j)
    return count, finished
