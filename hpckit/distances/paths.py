"""The warping path of one pair."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hpckit.distances.matrix import Matrix
from hpckit.distances.options import DistanceOptions, WarpOptions
from hpckit.distances.scaling import Survey
from hpckit.errors import HpckitError
from hpckit.formats.datasets import positions_of
from hpckit.store.trajectories import Trajectories

if TYPE_CHECKING:
    import xarray as xr


def warping_path(
    sides: Sequence[Trajectories], pair: Sequence[Any], options: WarpOptions
) -> "xr.Dataset":
    """`pair` chooses a trajectory of the first set and one of the last. Scaling is over all."""
    import xarray as xr

    ends = 0, len(sides) - 1
    rows = [positions_of(sides[end], which) for end, which in zip(ends, pair, strict=True)]
    if any(len(chosen) != 1 for chosen in rows):
        raise HpckitError("A warping path joins two single trajectories.")
    matrix = Matrix(sides, options.part(DistanceOptions))
    measure = matrix.measure(matrix.fit(Survey.of(matrix.sides)))
    distance, steps = measure.path(matrix.sides[0].take(rows[0]), matrix.sides[-1].take(rows[1]))
    i, j = (matrix.clock.recorded_steps(ends[k], rows[k].item(), steps[:, k]) for k in range(2))
    variables = {"i": ("step", i), "j": ("step", j), "distance": distance}
    return xr.Dataset(variables, attrs={"table": ["step"]})
