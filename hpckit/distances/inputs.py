"""Open the one or two sets that a distance compares, with their channels matched."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.formats.importing import trajectories_of
from hpckit.formats.options import ReadOptions
from hpckit.store import names
from hpckit.store.trajectories import Trajectories, numbered


def open_sides(x: Any, y: Any, reading: ReadOptions) -> list[Trajectories]:
    """Return [x], or [x, y] with the same channels in the same order."""
    sides = [trajectories_of(side, reading) for side in ([x] if y is None or y is x else [x, y])]
    # Channels that have no names go by position.
    named = [side.channels for side in sides if not _is_unnamed(side)]
    if named and len({len(side.channels) for side in sides}) == 1:
        sides = [side.replace(channels=named[0]) if _is_unnamed(side) else side for side in sides]
    if reading.channels is not None:
        sides = [
            side.with_channels(names.chosen(reading.channels, side.channels)) for side in sides
        ]

    first, last = sides[0].channels, sides[-1].channels
    if first != last:
        matched = [found for name in first if (found := names.find(name, last))]
        if not len(set(matched)) == len(first) == len(last):
            raise HpckitError(
                f"The two sets have different channels: {len(first)} ({listing(first)}) against "
                f"{len(last)} ({listing(last)}). Choose common ones with --channels (channels=)."
            )
        sides[1] = sides[1].with_channels(matched).replace(channels=first)
    return sides


def _is_unnamed(side: Trajectories) -> bool:
    return side.channels == numbered(len(side.channels))


def channel_weights(
    weights: Mapping[str, float] | Sequence[float] | None, channels: Sequence[str]
) -> np.ndarray:
    factors = np.ones(len(channels))
    if isinstance(weights, Mapping):
        for request, weight in weights.items():
            factors[[channels.index(name) for name in names.chosen([request], channels)]] = weight
    elif weights is not None:
        if len(weights) != len(channels):
            raise HpckitError(f"There are {len(weights)} weights for {len(channels)} channels.")
        factors[:] = weights
    if not factors.any():
        raise HpckitError("Every channel has weight zero, so every distance would be zero.")
    return factors
