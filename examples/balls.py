"""Balls, turning paddles and a fast bullet: `python examples/balls.py [balls.gif] [FRAMES]`.

Each frame moves the bodies and asks the `World` what touches. The physics is this script's own.
"""

import sys

import numpy as np
import shapely
from matplotlib.animation import PillowWriter
from matplotlib.collections import EllipseCollection, PolyCollection
from matplotlib.figure import Figure

import geoquad

COUNT, RADIUS, SIDE = 3000, 2.0, 600.0
BALLS, PADDLES, BULLET = range(3)  # groups
PADDLE = np.array([(-60, 0), (0, -12), (60, 0), (0, 12)])  # about its own origin
HUBS, SPINS = np.array([(150, 440), (300, 300), (450, 160)]), np.array([0.03, -0.02, 0.04])
MUZZLE, SHOT = np.array([0.0, 60.0]), np.array([70.0, 55.0])  # 22 balls' widths in a frame
path = sys.argv[1] if len(sys.argv) > 1 else "balls.gif"
frames = int(sys.argv[2]) if len(sys.argv) > 2 else 120

rng = np.random.default_rng(0)
clouds = rng.choice([[170, 200], [420, 400]], COUNT)
position = (clouds + rng.normal(0, 65, (COUNT, 2))).clip(RADIUS, SIDE - RADIUS)
velocity = rng.normal(0, 0.7, (COUNT, 2)) + (SIDE / 2 - clouds) / 150

geoquad.warm_up("collisions")
world = geoquad.World()
balls = world.add_circles(position, RADIUS, BALLS)  # ids 0 to COUNT - 1, so they index the arrays
paddles = world.add(shapely.Polygon(PADDLE), HUBS, PADDLES)
bullet = world.add_circles(MUZZLE, 0.5, BULLET)


def step(frame: int) -> tuple[np.ndarray, np.ndarray]:
    """Advance one frame. Returns the balls that bounced, and those that the bullet went through."""
    global bullet
    position[:] += velocity
    velocity[np.where(velocity < 0, position < RADIUS, position > SIDE - RADIUS)] *= -1
    if frame % 12 == 0:  # a new one, since a move back would be swept too
        world.remove(bullet)
        bullet = world.add_circles(MUZZLE, 0.5, BULLET)
    world.move(balls, position)
    world.move(paddles, HUBS, SPINS * frame)
    world.move(bullet, MUZZLE + SHOT * (frame % 12 + 1))

    # In turn, since a ball may be in two collisions, and each must conserve energy.
    among = world.step((BALLS, BALLS))
    for (i, j), normal in zip(among.pairs.T, among.normals, strict=True):
        closing = max((velocity[i] - velocity[j]) @ normal, 0)
        velocity[i], velocity[j] = velocity[i] - closing * normal, velocity[j] + closing * normal

    # A ball has the lower id, so each normal points into the paddle.
    batted = world.step((BALLS, PADDLES))
    hit, normals = batted.pairs[0], batted.normals
    position[hit] -= normals * batted.depths[:, None]
    velocity[hit] -= 2 * normals * (velocity[hit] * normals).sum(axis=1, keepdims=True).clip(0)

    return np.union1d(among.pairs, hit), world.step((BALLS, BULLET), swept=True).pairs[0]


figure = Figure(figsize=(7, 7))
ax = figure.add_axes((0, 0, 1, 1), xlim=(0, SIDE), ylim=(0, SIDE), xticks=[], yticks=[])
dots = EllipseCollection(2 * RADIUS, 2 * RADIUS, 0, units="xy", offset_transform=ax.transData)
blades, (trail,) = PolyCollection([], color="#555555"), ax.plot([], color="#cc0033", linewidth=1)
ax.add_collection(dots, autolim=False)
ax.add_collection(blades, autolim=False)

writer, shot = PillowWriter(fps=25), np.zeros(COUNT, bool)
with writer.saving(figure, path, dpi=90):
    for frame in range(frames):
        bounced, pierced = step(frame)
        shot[pierced] = True
        colours = np.where(np.isin(balls, bounced), "#e69f00", "#33668f")
        dots.set(offsets=position, facecolor=np.where(shot, "#cc0033", colours))
        corners = (PADDLE @ [1, 1j]) * np.exp(1j * SPINS * frame)[:, None]
        blades.set_verts(np.stack([corners.real, corners.imag], axis=2) + HUBS[:, None])
        trail.set_data(*(MUZZLE + SHOT * (frame % 12 + np.arange(2))[:, None]).T)
        writer.grab_frame()
print(f"Wrote {frames} frames to {path}; the bullet hit {shot.sum()} balls")
