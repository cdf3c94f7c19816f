"""The public function for simulated data."""

from typing import TYPE_CHECKING, Unpack

from hpckit.analysis.python import CallOptions, evaluated
from hpckit.signatures import keywords_of
from hpckit.simulation.analysis import Simulate

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.keywords import SimulateKeywords


@keywords_of(Simulate, CallOptions)
def simulate(task: str, **keywords: Unpack["SimulateKeywords"]) -> "xr.Dataset":
    """Simulate a study. More participants leave the earlier ones as they were.

    Args:
        task: "quadrotor" for people who learn to land one, or "reaching".

    Examples:
        >>> hk.simulate("quadrotor", participants=2, trials=3).sizes["trajectory"]
        6
    """
    return evaluated(Simulate, {}, {"task": task, **keywords})
