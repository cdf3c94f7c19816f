"""The planar quadrotor: one step of its physics and shared control, and what ends a flight.

A state is (x, y, roll, vx, vy, roll rate), in metres, radians and seconds.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hpckit.kernels.compiler import inlined, kernel

FLYING, ON_PAD, OFF_PAD, TIMED_OUT = range(4)
State = tuple[float, float, float, float, float, float]


class World(NamedTuple):
    """The constants of `hpckit.quadrotor.options.Plant`, and the gain of its regulator."""

    step: float
    gravity: float
    drag: float
    mass: float
    roll_stiffness: float
    roll_damping: float
    inertia: float
    half_width: float
    ceiling: float
    ground: float
    pad_half_width: float
    pad_height: float
    max_steps: int
    start: State
    thrust_gain: State
    roll_gain: State


@inlined
def clipped(value: float, limit: float) -> float:
    return min(limit, max(-limit, value))


@inlined
def _regulator(gain: State, state: State) -> float:
    total = 0.0
    for k in range(6):
        total -= gain[k] * state[k]
    return total


@inlined
def _moved(world: World, state: State, thrust: float, roll: float) -> State:
    """Velocities change first, and positions then use the new ones."""
    x, y, theta, vx, vy, rate = state
    dt, restoring = world.step, world.roll_stiffness * theta + world.roll_damping * rate
    vx += dt * world.gravity * theta
    vy += dt * (thrust * (1 / world.mass) - world.drag * vy)
    rate += dt * (roll * (1 / world.inertia) - restoring)
    return x + dt * vx, y + dt * vy, theta + dt * rate, vx, vy, rate


@inlined
def advanced(world: World, state: State, thrust: float, roll: float, assistance: float) -> State:
    """The state after a pilot's input, blended with this share of the regulator's."""
    thrust, roll = clipped(thrust, 1.0), clipped(roll, 1.0)
    if assistance:
        thrust += assistance * (clipped(_regulator(world.thrust_gain, state), 1.0) - thrust)
        roll += assistance * (clipped(_regulator(world.roll_gain, state), 1.0) - roll)
    return _moved(world, state, thrust, roll)


@inlined
def ending(world: World, before: State, after: State, steps: int) -> int:
    x, y = after[0], after[1]
    if y <= world.pad_height and abs(x) < world.pad_half_width:
        return ON_PAD if before[1] > world.pad_height else OFF_PAD  # Or it hit the pad's side.
    if not (world.ground < y <= world.ceiling and abs(x) <= world.half_width):
        return OFF_PAD
    return TIMED_OUT if steps >= world.max_steps else FLYING


@inlined
def state_error(state: State, reference: Any) -> float:
    total = 0.0
    for k in range(6):
        total += (state[k] - reference[k]) ** 2
    return math.sqrt(total)


@kernel
def regulate(world: World, out: np.ndarray) -> None:
    """Fill `out` (step, state) with the regulator's own flight, with no limit on its inputs."""
    state = world.start
    for step in range(len(out)):
        for k in range(6):
            out[step, k] = state[k]
        thrust, roll = _regulator(world.thrust_gain, state), _regulator(world.roll_gain, state)
        state = _moved(world, state, thrust, roll)
