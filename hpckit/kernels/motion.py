"""The series and events of a manipulation episode.

A quaternion is xyzw, and need not have unit length.
"""

import math
from typing import NamedTuple

import numpy as np

from hpckit.kernels.compiler import inlined, kernel

Triple = tuple[float, float, float]


class Motion(NamedTuple):
    """C-contiguous arrays with a row for each step."""

    time: np.ndarray
    hand: np.ndarray
    hand_turn: np.ndarray
    object: np.ndarray
    object_turn: np.ndarray
    joints: np.ndarray


class Sums(NamedTuple):
    """What `accumulate` fills. All but `speed`, `angle` and `rotation` add up from the start."""

    speed: np.ndarray
    hand_path: np.ndarray
    object_path: np.ndarray
    power: np.ndarray
    acceleration: np.ndarray
    turning: np.ndarray
    angle: np.ndarray
    rotation: np.ndarray
    """(step, 9): the object's axes in the hand's frame."""


@inlined
def _between(points: np.ndarray, a: int, b: int) -> Triple:
    return points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]


@inlined
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def _norm(a: Triple) -> float:
    return math.sqrt(_dot(a, a))


@kernel
def _product(p: np.ndarray, p_sign: float, q: np.ndarray, q_sign: float) -> tuple[Triple, float]:
    """The unit quaternion p q, the short way round. A sign of -1 inverts that factor."""
    a, b = (
        (p_sign * p[0], p_sign * p[1], p_sign * p[2]),
        (q_sign * q[0], q_sign * q[1], q_sign * q[2]),
    )
    c, w = _cross(a, b), p[3] * q[3] - _dot(a, b)
    v = (
        p[3] * b[0] + q[3] * a[0] + c[0],
        p[3] * b[1] + q[3] * a[1] + c[1],
        p[3] * b[2] + q[3] * a[2] + c[2],
    )
    scale = math.copysign(1 / math.sqrt(_dot(v, v) + w * w), w)
    return (scale * v[0], scale * v[1], scale * v[2]), scale * w


@kernel
def accumulate(
    motion: Motion, offsets: np.ndarray, full_turns: np.ndarray, period: float, out: Sums
) -> None:
    """Where a joint jumps by most of its full turn, it made a small move past the end of its range.

    With a `period`, accelerations are summed as if all steps were that long.
    """
    still = 0.0, 0.0, 0.0
    for episode in range(len(offsets) - 1):
        first, moved, velocity, spin = offsets[episode], still, still, still
        hand_path = object_path = power = acceleration = turning = out.speed[first] = 0.0
        for t in range(first, offsets[episode + 1]):
            if t > first:
                dt, last = motion.time[t] - motion.time[t - 1], (moved, velocity, spin)
                moved = _between(motion.hand, t - 1, t)
                velocity = moved[0] / dt, moved[1] / dt, moved[2] / dt
                axis, w = _product(motion.hand_turn[t], 1.0, motion.hand_turn[t - 1], -1.0)
                sine = _norm(axis)
                rate = 2 * math.atan2(sine, w) / (sine * dt) if sine else 0.0
                spin = rate * axis[0], rate * axis[1], rate * axis[2]

                hand_path, out.speed[t] = hand_path + _norm(moved), _norm(velocity)
                object_path += _norm(_between(motion.object, t - 1, t))
                for joint in range(motion.joints.shape[1]):
                    turn = abs(motion.joints[t, joint] - motion.joints[t - 1, joint])
                    full = full_turns[joint]
                    power += abs(full - turn) if turn > 0.75 * full else turn
                if t == first + 1:
                    out.speed[first] = out.speed[t]
                else:
                    change = 0.0
                    for k in range(3):
                        change += (velocity[k] - last[1][k]) ** 2 + (spin[k] - last[2][k]) ** 2
                    span = 2 * period if period else motion.time[t] - motion.time[t - 2]
                    acceleration += 2 * math.sqrt(change) / span
                    # Unlike arccos, this is exact near a straight line. Adding 0 turns -0 into 0.
                    turning += math.atan2(_norm(_cross(last[0], moved)), _dot(last[0], moved) + 0.0)
            out.hand_path[t], out.object_path[t], out.power[t] = hand_path, object_path, power
            out.acceleration[t], out.turning[t] = acceleration, turning

            v, w = _product(motion.hand_turn[t], -1.0, motion.object_turn[t], 1.0)
            out.angle[t] = 2 * math.atan2(_norm(v), w)
            for a in range(3):
                b, c = (a + 1) % 3, (a + 2) % 3
                out.rotation[t, 3 * a + a] = 1 - 2 * (v[b] * v[b] + v[c] * v[c])
                out.rotation[t, 3 * a + b] = 2 * (v[a] * v[b] - v[c] * w)
                out.rotation[t, 3 * b + a] = 2 * (v[a] * v[b] + v[c] * w)


@kernel
def find_grasps(
    motion: Motion,
    offsets: np.ndarray,
    held: np.ndarray,
    object_path: np.ndarray,
    carried: float,
    at_rest: float,
    out: np.ndarray,
) -> None:
    """Write four rows of each episode: pick-up, release, rest, and the widest grip. -1 is never.

    The grasp runs from the first grip that carries the object to the end of the last. If none
    carries it, all grips count.
    """
    for episode in range(len(offsets) - 1):
        first, stop = offsets[episode], offsets[episode + 1]
        pickup = end = start = -1
        any_carried = this_carried = False
        for t in range(first, stop):
            if not held[t]:
                start = -1
                continue
            if start < 0:
                start, this_carried = t, False
            this_carried = this_carried or _norm(_between(motion.object, start, t)) >= carried
            if pickup < 0 or (this_carried and not any_carried):
                pickup, any_carried = start, this_carried
            if this_carried or not any_carried:
                end = t + 1

        rest, widest, most = end, -1, -1.0
        for t in range(end + 1, stop if pickup >= 0 else 0):
            speed = (object_path[t] - object_path[t - 1]) / (motion.time[t] - motion.time[t - 1])
            rest = t if speed >= at_rest else rest
        for t in range(pickup, end):
            offset = 0.0
            for k in range(3):
                offset += (motion.object[t, k] - motion.hand[t, k]) ** 2
            if held[t] and offset > most:
                widest, most = t, offset
        out[episode, 0], out[episode, 3] = pickup, widest
        out[episode, 1], out[episode, 2] = (end, rest) if end < stop else (-1, -1)


@kernel
def first_peaks(values: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Write the row at which each episode first has its greatest value."""
    for episode in range(len(offsets) - 1):
        out[episode] = offsets[episode]
        for t in range(offsets[episode], offsets[episode + 1]):
            if values[t] > values[out[episode]]:
                out[episode] = t
