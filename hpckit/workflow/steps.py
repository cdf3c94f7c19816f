"""One model for each kind of step. It is a verb's flags, a job's step and their JSON Schema."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from hpckit.distances.options import DistanceOptions, WarpOptions
from hpckit.parameters import Names, Parameters
from hpckit.store.options import ReadOptions

Sources = Annotated[Names, Field(min_length=1)]
INPUT_KEYS = "source", "against", "variables", "align"
"""The keys that hold paths, or references to earlier steps."""


class _Step(Parameters):
    takes: ClassVar[str | None] = "trajectories"
    gives: ClassVar[str] = "trajectories"

    @property
    def suffix(self) -> str:
        return ".zarr"

    def inputs(self) -> dict[str, list[str]]:
        return {key: value for key in INPUT_KEYS if (value := getattr(self, key, None))}


class SimulateOptions(Parameters):
    task: Literal["reaching"]
    """What to simulate: minimum-jerk reaches in three styles."""

    participants: int = Field(default=12, ge=1, le=1_000_000)
    """The number of simulated participants."""

    trials: int = Field(default=20, ge=1, le=10_000)
    """Trials for each of them."""

    seed: int = Field(default=0, ge=0)
    """The random seed."""


class SimulateStep(SimulateOptions, _Step):
    """Make a trajectory store of simulated data."""

    takes = None
    run: Literal["simulate"]


class ImportStep(ReadOptions, _Step):
    """Convert files to a trajectory store."""

    run: Literal["import"]
    source: Sources
    """Files, a folder or a pattern."""

    append: bool = False
    """Add new trajectories to the end of the store, and keep those that are there."""


class DistancesStep(DistanceOptions, ReadOptions, _Step):
    """Compute a DTW or MMD matrix."""

    gives = "a matrix"
    run: Literal["distances"]
    source: Sources
    """A store, an earlier step as $name, or any source that import takes."""

    against: Sources | None = None
    """A second set, for the columns."""

    extend: bool = False
    """When trajectories were appended, compute only the new rows and columns."""


class WarpStep(WarpOptions, ReadOptions, _Step):
    """Write the DTW warping path of one pair as CSV."""

    gives = "a file"
    run: Literal["warp"]
    source: Sources
    """A store, an earlier step as $name, or any source that import takes."""

    first: str
    """The id of one trajectory. Its steps are the column i."""

    second: str
    """The id of the other. Its steps are the column j."""

    @property
    def suffix(self) -> str:
        return ".csv"


class ExportStep(_Step):
    """Save a finished matrix as a table or a picture."""

    takes, gives = "a matrix", "a file"
    run: Literal["export"]
    source: Annotated[Names, Field(min_length=1, max_length=1)]
    """A result store, or an earlier step as $name."""

    format: Literal["csv", "png", "svg", "pdf"] = "csv"

    @property
    def suffix(self) -> str:
        return f".{self.format}"


Step = Annotated[
    SimulateStep | ImportStep | DistancesStep | WarpStep | ExportStep, Field(discriminator="run")
]
