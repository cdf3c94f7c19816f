"""The public function for group tests."""

import os
from typing import TYPE_CHECKING, Any

from hpckit.distances.inputs import open_sides
from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.errors import explained_os_errors
from hpckit.formats.options import ReadOptions
from hpckit.parameters import checked_together
from hpckit.statistics.group_test import GroupTest
from hpckit.statistics.options import GroupTestOptions

if TYPE_CHECKING:
    import xarray as xr


@explained_os_errors()
def mmd_test(
    dataset: Any,
    *,
    by: str,
    unit: str | None = None,
    permutations: int = 9999,
    seed: int = 0,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    client: Any = None,
    **options: Any,
) -> "xr.Dataset":
    """Test by permutation whether the shape or the duration of movements depends on a variable.

    Args:
        dataset: Trajectories, as for `dtw_matrix`.
        by: A per-trajectory variable that gives groups, or a number whose trend is tested.
        unit: The variable that names independent units, or "trajectory". Default: the participant,
            if the data has one. All of a unit's trials in one group are permuted together.
        permutations: How many to draw.
        seed: Seeds them, and the default bandwidth.
        out: A result store to write. The same call resumes it.
        overwrite: Replace a test at `out` and start again.
        client: A Dask client to run on.
        **options: `trend`, `duration`, and `embedding`, `sigma`, `channels`, `threads` and the
            rest, as for `mmd_matrix`.

    Returns:
        A Dataset with the `pvalue`, the `shape_pvalue` and `duration_pvalue` that say what differs,
        the MMD `statistic`, and its `null` distribution.
    """
    given = {"by": by, "unit": unit, "permutations": permutations, "seed": seed}
    own, reading, compute = checked_together(
        options | given, GroupTestOptions, ReadOptions, ComputeOptions
    )
    with Engine(compute, client) as engine:
        test = GroupTest(open_sides(dataset, None, reading)[0], own)
        return test.computation().run(engine, out, overwrite)[0]
