"""Slow, obvious definitions to test the kernels against."""

import numpy as np
from scipy.spatial.distance import cdist


def dtw(x, y, window=None, cost="sqeuclidean"):
    n, m = len(x), len(y)
    local = cdist(np.reshape(x, (n, -1)), np.reshape(y, (m, -1)), cost).tolist()
    table = [[np.inf] * (m + 1) for _ in range(n + 1)]
    table[0][0] = 0
    for i in range(n):
        for j in range(m):
            if window is None or i - max(0, n - m) - window <= j <= i + max(0, m - n) + window:
                before = min(table[i][j], table[i][j + 1], table[i + 1][j])
                table[i + 1][j + 1] = local[i][j] + before
    return np.sqrt(table[n][m]) if cost == "sqeuclidean" else table[n][m]


def mmd(x, y, sigma):
    def mean_kernel(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / (2 * sigma**2)).mean()

    return np.sqrt(max(0, mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y)))


def path(series, length):
    positions, steps = np.linspace(0, len(series) - 1, length), np.arange(len(series))
    return np.column_stack([np.interp(positions, steps, c) for c in series.T]).reshape(1, -1)


def zscored(series):
    steps = np.concatenate(series)
    return [(s - steps.mean(axis=0)) / steps.std(axis=0) for s in series]


def matrix(distance, x, y, **options):
    return np.array([[distance(a, b, **options) for b in y] for a in x])


def walks(count, shortest, longest, channels, seed=0):
    random = np.random.default_rng(seed)
    lengths = random.integers(shortest, longest + 1, count)
    return [random.normal(size=(length, channels)).cumsum(axis=0) for length in lengths]


def quadrotor_step(state, inputs):
    _, _, roll, _, vy, rate = state
    acceleration = [9.8 * roll, -0.1 * vy + inputs[0] / 0.35, -roll - 30 * rate + inputs[1] / 0.05]
    velocity = state[3:] + 0.05 * np.array(acceleration)
    return np.concatenate([state[:3] + 0.05 * velocity, velocity])


def quadrotor_flight(pilot, gain):
    """The states of a pilot who has no noise."""
    states, commands = [np.array([15.0, 28, 0, 0, 0, 0])], [(0, 0)] * round(pilot["delay"] / 0.05)
    while True:
        x, y, roll, vx, vy, _ = states[-1]
        ground = 4.15 if abs(x) < 6.5 else 0.4
        if not (ground < y <= 33.75 and abs(x) <= 30) or len(states) > 2400:
            return np.array(states)
        sideways = np.clip(-pilot["position_gain"] * x, -pilot["cruise"], pilot["cruise"])
        tilt = np.clip(pilot["velocity_gain"] * (sideways - vx), -pilot["tilt"], pilot["tilt"])
        height = y - 4.15 - pilot["caution"] * max(0, abs(x) - 3.9)
        sink = np.clip(
            pilot["touchdown"] + pilot["flare"] * height, -pilot["descent"], pilot["descent"]
        )
        commands.append((-pilot["thrust_gain"] * (sink + vy), pilot["roll_gain"] * (tilt - roll)))
        human, machine = np.clip([commands.pop(0), -gain @ states[-1]], -1, 1)
        inputs = (1 - pilot["assistance"]) * human + pilot["assistance"] * machine
        states.append(quadrotor_step(states[-1], inputs))
