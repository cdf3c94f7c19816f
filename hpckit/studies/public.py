"""The public function for Monte Carlo studies."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from hpckit.analysis.python import CallOptions, evaluated
from hpckit.signatures import keywords_of
from hpckit.studies.analysis import MonteCarlo

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.keywords import StudyKeywords


@keywords_of(MonteCarlo, CallOptions)
def study(
    design: str | Callable[..., Mapping[str, Any]], **keywords: Unpack["StudyKeywords"]
) -> "xr.Dataset":
    """Simulate a study many times in each of a grid of conditions, and under its null.

    With `out`, more replicates or another grid compute only what is new.

    Args:
        design: "training", "labelling", "crowd", "file.py:function", or a function
            `design(random, **parameters)`. It simulates one study with that NumPy generator, and
            returns a dict of numbers and of (effect, p-value) pairs.

    Returns:
        A Dataset of every replicate, and of each test's `power`, `effect` and `wrong_sign` rate
        with their intervals, and the `smallest` group size that reaches the power.

    Examples:
        >>> def design(random, n, effect=0.5):
        ...     return {"mean": random.normal(effect, 1, n).mean()}
        >>> study = hk.study(design, grid={"n": [5, 20]}, null_with={"effect": 0}, replicates=50)
        >>> study.sizes["replicate"]
        50
    """
    return evaluated(MonteCarlo, {"design": design}, keywords)
