"""Balls that bounce off each other: `python examples/balls.py [balls.gif] [FRAMES]`.

Each frame moves every ball's box, asks the tree for candidate pairs, and tests those exactly.
"""

import sys

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.figure import Figure

from geoquad import QuadTree

BALLS, RADIUS, SIDE = 3000, 2.0, 600.0
path = sys.argv[1] if len(sys.argv) > 1 else "balls.gif"
frames = int(sys.argv[2]) if len(sys.argv) > 2 else 120

rng = np.random.default_rng(0)
clouds = rng.choice([[170, 200], [420, 400]], BALLS)
position = (clouds + rng.normal(0, 65, (BALLS, 2))).clip(RADIUS, SIDE - RADIUS)
velocity = rng.normal(0, 0.7, (BALLS, 2)) + (SIDE / 2 - clouds) / 150
tree = QuadTree(np.hstack([position - RADIUS, position + RADIUS]))


def step() -> np.ndarray:
    """Advance one frame, and return the balls that collide."""
    position[:] += velocity
    outward = np.where(velocity < 0, position < RADIUS, position > SIDE - RADIUS)
    velocity[outward] *= -1
    tree.move(np.arange(BALLS), np.hstack([position - RADIUS, position + RADIUS]))
    pairs = tree.pairs()
    apart = position[pairs[0]] - position[pairs[1]]
    touch = np.hypot(*apart.T) <= 2 * RADIUS
    # In turn, since a ball may be in two collisions, and each must conserve energy.
    for (i, j), line in zip(pairs.T[touch], apart[touch], strict=True):
        closing = (velocity[i] - velocity[j]) @ line
        if closing < 0:
            velocity[[i, j]] += np.outer([-1, 1], line) * closing / (line @ line)
    return np.unique(pairs[:, touch])


figure = Figure(figsize=(7, 7))
ax = figure.add_axes((0, 0, 1, 1), xlim=(0, SIDE), ylim=(0, SIDE), xticks=[], yticks=[])
cells = ax.add_collection(LineCollection([], colors="#c8d0d8", linewidths=0.6, zorder=0))
balls = EllipseCollection(2 * RADIUS, 2 * RADIUS, 0, units="xy", offset_transform=ax.transData)
ax.add_collection(balls, autolim=False)

writer = PillowWriter(fps=25)
with writer.saving(figure, path, dpi=90):
    for _ in range(frames):
        colliding = np.isin(np.arange(BALLS), step())
        squares, _ = tree.cells()
        cells.set_segments(squares[:, [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]])
        balls.set(offsets=position, facecolor=np.where(colliding, "#d55e00", "#33668f"))
        writer.grab_frame()
print(f"Wrote {frames} frames to {path}")
