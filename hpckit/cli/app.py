"""The command's root, and the groups of flags that its verbs share."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from pydantic import Field

from hpckit.cli.printing import print_summary
from hpckit.clustering.options import ClusterOptions, SampleOptions
from hpckit.distances.options import DistanceOptions, NeighborOptions, WarpOptions
from hpckit.engine.options import ComputeOptions
from hpckit.formats.options import ReadOptions, TextOptions
from hpckit.parameters import Parameters
from hpckit.preferences.options import RankOptions
from hpckit.stages.options import ClassifierOptions
from hpckit.statistics.options import GroupTestOptions
from hpckit.studies.options import StudyOptions
from hpckit.version import VERSION
from hpckit.workflow.steps import ExemplarOptions, SimulateOptions, Step

app = App(
    name="hpckit",
    help="Fast, resumable distances between the trajectories of people and robots.",
    version=VERSION,
    default_parameter=Parameter(
        negative_iterable=(), negative_none=(), negative_bool=(), consume_multiple=True
    ),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)


class _WeightsFlag(Parameters):
    # As one word, which the step's model splits.
    weights: str | None = Field(
        default=None, description=WarpOptions.model_fields["weights"].description
    )


class _WarpFlags(_WeightsFlag, WarpOptions):  # type: ignore[misc]
    pass


class _DistanceFlags(_WeightsFlag, DistanceOptions):  # type: ignore[misc]
    pass


class _NeighborFlags(_WeightsFlag, NeighborOptions):  # type: ignore[misc]
    k: Annotated[int, Parameter(name=["--k", "-k"])] = 1
    """How many neighbors to find for each trajectory."""


class _TestFlags(_WeightsFlag, GroupTestOptions):  # type: ignore[misc]
    pass


class _ClassifierFlags(_WeightsFlag, ClassifierOptions):  # type: ignore[misc]
    rules: str = "paper"  # type: ignore[assignment]
    """The stages that are feasible: "paper" for its rules on landing, "none", or a YAML file."""

    unbiased: Annotated[bool | None, Parameter(negative="--biased")] = None
    """MMD: remove the advantage of a stage that has more exemplars. Default: yes."""


class _ClusterFlags(_WeightsFlag, ClusterOptions):  # type: ignore[misc]
    k: Annotated[int | None, Parameter(name=["--k", "-k"])] = None
    """The number of clusters. Default: the one with the best mean silhouette."""

    criteria: str | None = Field(
        default=None, description=ClusterOptions.model_fields["criteria"].description
    )  # type: ignore[assignment]


class _SampleFlags(SampleOptions):
    n: Annotated[int, Parameter(name=["--n", "-n"])]
    """How many trajectories to draw."""


class _RankFlags(RankOptions, TextOptions):
    prior: str = "auto"  # type: ignore[assignment]
    """The standard deviation of a normal prior on the scores: auto for 2, none, or a number."""

    weigh_labelers: Annotated[bool | None, Parameter(negative="--no-weigh-labelers")] = None
    """Flag careless labelers and weigh them down. Default: yes, unless there is no prior."""

    intervals: Annotated[bool, Parameter(negative="--no-intervals")] = True
    """Give an interval for each score."""


class _StudyFlags(StudyOptions):
    grid: list[str] | None = None  # type: ignore[assignment]
    """The values of each parameter that varies, like n=10,20,40 effect=0.2,0.5."""

    fixed: list[str] | None = None  # type: ignore[assignment]
    """Parameters that all conditions share, like trials=30."""

    null_with: list[str] | None = None  # type: ignore[assignment]
    """The parameters under which there is no effect, like effect=0. Default: the design's own."""


class _SimulateFlags(SimulateOptions):
    setup: Path | None = None
    """Quadrotor: a YAML file of changes to the plant, assistance, scoring, protocol or learners."""


class _ComputeFlags(ComputeOptions):
    progress: Annotated[bool, Parameter(negative="--no-progress")] = True
    """Show progress and the time left."""


Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(name="--json", help="Print the summary as JSON.")]
Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading")]
Warp = Annotated[_WarpFlags, Parameter(name="*", group="Distance")]
Distance = Annotated[_DistanceFlags, Parameter(name="*", group="Distance")]
Neighbor = Annotated[_NeighborFlags, Parameter(name="*", group="Search")]
Test = Annotated[_TestFlags, Parameter(name="*", group="Test")]
Classifier = Annotated[_ClassifierFlags, Parameter(name="*", group="Classifier")]
Cluster = Annotated[_ClusterFlags, Parameter(name="*", group="Clustering")]
Sample = Annotated[_SampleFlags, Parameter(name="*", group="Sample")]
Rank = Annotated[_RankFlags, Parameter(name="*", group="Ranking")]
Simulating = Annotated[_StudyFlags, Parameter(name="*", group="Study")]
Exemplar = Annotated[ExemplarOptions, Parameter(name="*", group="Exemplars")]
Simulate = Annotated[_SimulateFlags, Parameter(name="*")]
Compute = Annotated[_ComputeFlags, Parameter(name="*", group="Computing")]
NEIGHBOR, CLASSIFIER = _NeighborFlags.model_construct(), _ClassifierFlags.model_construct()
EXEMPLAR, CLUSTER = ExemplarOptions.model_construct(), _ClusterFlags.model_construct()
RANK, STUDY = _RankFlags.model_construct(), _StudyFlags.model_construct()
READING, WARP = ReadOptions.model_construct(), _WarpFlags.model_construct()
DISTANCE, COMPUTE = _DistanceFlags.model_construct(), _ComputeFlags.model_construct()


def perform_step(
    step: Step, output: Path, overwrite: bool, as_json: bool, compute: ComputeOptions = COMPUTE
) -> None:
    from hpckit.workflow.actions import perform_alone

    print_summary(perform_alone(step, output, compute, overwrite), as_json)
