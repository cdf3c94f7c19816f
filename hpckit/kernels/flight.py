"""Whole flights by a person or a simulated pilot, and where that pilot looks."""

import math
from typing import Any

import numpy as np

from hpckit.kernels.compiler import inlined, kernel
from hpckit.kernels.draws import bell, bits, uniform
from hpckit.kernels.plant import FLYING, State, World, advanced, clipped, ending, state_error

MAX_DELAY_STEPS = 256
OUTCOME = np.dtype([("steps", "i8"), ("ending", "i8"), ("rms", "f8"), ("last", "f8", 6)])

_TREMOR_SECONDS, _WANDER_SECONDS = 0.5, 6.0
_FIXATION_SECONDS, _SCANNING_SECONDS = 0.6, 4.0
_GAZE_JITTER, _NEAR_PAD = 0.5, 8.0


@inlined
def _command(world: World, pilot: Any, state: State, aim: float) -> tuple[float, float]:
    """Nested loops: position asks for a velocity, which asks for thrust or for a roll angle."""
    x, y, theta, vx, vy, _ = state
    wanted_vx = clipped(pilot.position_gain * (aim - x), pilot.cruise)
    wanted_roll = clipped(pilot.velocity_gain * (wanted_vx - vx), pilot.tilt)
    # The pilot stays above a funnel that ends on the pad, and slows down on nearing it.
    floor = world.pad_height + pilot.caution * max(0.0, abs(x) - 0.6 * world.pad_half_width)
    sink = clipped(pilot.touchdown + pilot.flare * (y - floor), pilot.descent)
    return pilot.thrust_gain * (-sink - vy), pilot.roll_gain * (wanted_roll - theta)


@inlined
def _drifted(value: float, keep: float, draw: float) -> float:
    """One step of a process that keeps a variance of 1."""
    return keep * value + math.sqrt(1 - keep * keep) * draw


@inlined
def _conclude(outcome: Any, state: State, steps: int, end: int, error: float) -> None:
    outcome.steps, outcome.ending, outcome.rms = steps, end, math.sqrt(error / (steps + 1))
    for k in range(6):
        outcome.last[k] = state[k]


@kernel
def fly(
    world: World,
    reference: np.ndarray,
    pilots: np.ndarray,
    pending: np.ndarray,
    outcomes: np.ndarray,
    states: np.ndarray,
) -> None:
    """Fly each pilot, and unless `states` is empty, write the flights into it end to end.

    `pilots` has the fields of `hpckit.quadrotor.options.Pilot`, `assistance` and `key`. `pending`
    (MAX_DELAY_STEPS, 2) holds the commands that are on their way to the hands.
    """
    tremor = math.exp(-world.step / _TREMOR_SECONDS)
    wander = math.exp(-world.step / _WANDER_SECONDS)
    row = 0
    for flight in range(len(pilots)):
        pilot, state = pilots[flight], world.start
        delay = min(round(pilot.delay / world.step), MAX_DELAY_STEPS - 1)
        for k in range(delay):
            pending[k, 0] = pending[k, 1] = 0
        shake_thrust = shake_roll = error = 0.0
        drift, steps, end = bell(bits(pilot.key, 0), 0), 0, FLYING
        while True:
            if len(states):
                for k in range(6):
                    states[row + steps, k] = state[k]
            error += state_error(state, reference[steps])
            if end != FLYING:
                break
            hands, mind = bits(pilot.key, 2 * steps + 1), bits(pilot.key, 2 * steps + 2)
            shake_thrust = _drifted(shake_thrust, tremor, bell(hands, 0))
            shake_roll = _drifted(shake_roll, tremor, bell(hands, 1))
            drift = _drifted(drift, wander, bell(mind, 0))

            later, now = (steps + delay) & (MAX_DELAY_STEPS - 1), steps & (MAX_DELAY_STEPS - 1)
            # The aim is loose high up, and settles as the pad comes near.
            aim = pilot.wander * drift * state[1] / world.ceiling
            pending[later, 0], pending[later, 1] = _command(world, pilot, state, aim)
            thrust = pending[now, 0] + pilot.thrust_noise * shake_thrust
            roll = pending[now, 1] + pilot.roll_noise * shake_roll
            before, state = state, advanced(world, state, thrust, roll, pilot.assistance)
            steps += 1
            end = ending(world, before, state, steps)

        _conclude(outcomes[flight], state, steps, end, error)
        row += steps + 1


@kernel
def steer(
    world: World,
    reference: np.ndarray,
    inputs: np.ndarray,
    assistance: float,
    outcomes: np.ndarray,
    states: np.ndarray,
) -> None:
    """Fly one flight on given `inputs` (step, 2), until it ends or they do."""
    state, steps, end, error = world.start, 0, FLYING, 0.0
    while True:
        for k in range(6):
            states[steps, k] = state[k]
        error += state_error(state, reference[steps])
        if end != FLYING or steps == len(inputs):
            break
        before, state = (
            state,
            advanced(world, state, inputs[steps, 0], inputs[steps, 1], assistance),
        )
        steps += 1
        end = ending(world, before, state, steps)
    _conclude(outcomes[0], state, steps, end, error)


@kernel
def look(world: World, pilots: np.ndarray, outcomes: np.ndarray, states: np.ndarray) -> None:
    """Add the gaze to recorded flights, as columns 6 and 7, in the world's own metres."""
    row, width, top = 0, world.half_width, world.ceiling
    for flight in range(len(pilots)):
        pilot, key = pilots[flight], ~pilots[flight].key
        following, x, y, until = True, 0.0, 0.0, 0.0
        for step in range(outcomes[flight].steps + 1):
            state, time = states[row], step * world.step
            if time >= until:
                until = time + _FIXATION_SECONDS * (0.3 + 1.4 * uniform(key, 5 * step))
                scan = pilot.scanning * (1.0 if time < _SCANNING_SECONDS else 0.1)
                glance = pilot.glancing * (1.0 if state[1] < world.pad_height + _NEAR_PAD else 0.2)
                choice, across = uniform(key, 5 * step + 1), uniform(key, 5 * step + 2)
                following = False
                if choice < scan / 4:
                    x, y = -0.9 * width, 0.95 * top  # The timer.
                elif choice < scan / 2:
                    x, y = 0.0, 0.95 * top  # The automation indicator.
                elif choice < scan:
                    x, y = (2 * across - 1) * width, uniform(key, 5 * step + 3) * top
                elif choice < scan + glance:
                    x, y = -0.8 * width, 0.1 * top  # Speed and attitude.
                elif choice < scan + glance + pilot.aiming:
                    x, y = (across - 0.5) * world.pad_half_width, world.pad_height
                else:
                    following = True
            jitter = bits(key, 5 * step + 4)
            state[6] = (state[0] if following else x) + _GAZE_JITTER * bell(jitter, 0)
            state[7] = (state[1] if following else y) + _GAZE_JITTER * bell(jitter, 1)
            row += 1
