"""One model for each kind of step. It is a verb's flags, a job's step and their JSON Schema."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from hpckit.clustering.options import ClusterOptions, SampleOptions
from hpckit.distances.options import DistanceOptions, NeighborOptions, WarpOptions
from hpckit.formats.options import ReadOptions, TextOptions
from hpckit.manipulation.options import FeatureOptions
from hpckit.parameters import Names, Parameters, expanded, named_or_described
from hpckit.preferences.options import RankOptions
from hpckit.quadrotor.options import Setup
from hpckit.stages.options import ClassifierOptions, RuleTable, ValidationOptions
from hpckit.statistics.options import GroupTestOptions
from hpckit.store import folders
from hpckit.studies.options import StudyOptions

Sources = Annotated[Names, Field(min_length=1)]
OneSource = Annotated[Names, Field(min_length=1, max_length=1)]
Table = Literal[
    "keyframes",
    "statistics",
    "labels",
    "labelers",
    "weights",
    "rewards",
    "replicates",
    "outcomes",
    "people",
]
KIND_WITH_TABLE = {
    **dict.fromkeys(["keyframes", "statistics"], folders.TRAJECTORIES),
    **dict.fromkeys(["labels", "labelers", "weights", "rewards"], folders.RANKING),
    **dict.fromkeys(["replicates", "outcomes"], folders.STUDY),
}
FILE = "file"
_SETS, _TABLES = {folders.TRAJECTORIES}, set[str]()
_EXPORTED = set(folders.DESCRIPTIONS) - {folders.CLASSIFIER}


if TYPE_CHECKING:
    SetupFile = Setup | Path
    Rules = Literal["paper", "none"] | RuleTable | Path
else:
    SetupFile = named_or_described(None, Setup)
    Rules = named_or_described(Literal["paper", "none"], RuleTable)


class _Step(Parameters):
    takes: ClassVar[dict[str, set[str]]] = {
        **dict.fromkeys(["source", "against", "align", "exemplars"], _SETS),
        **dict.fromkeys(["variables", "labels"], _TABLES),
        "model": {folders.STAGES},
        "clusters": {folders.CLUSTERS},
    }
    """The keys that hold paths, and what each takes from an earlier step."""
    gives: ClassVar[str] = folders.TRAJECTORIES
    resumes: ClassVar[bool] = False
    """Whether its output knows what it was computed from, and can be taken up half done."""

    @property
    def suffix(self) -> str:
        return ".zarr"

    @property
    def is_random(self) -> bool:
        return hasattr(self, "seed")

    def takes_from(self, key: str) -> set[str]:
        return self.takes[key]

    def inputs(self) -> dict[str, list[str]]:
        return {key: value for key in self.takes if (value := getattr(self, key, None))}

    def located(self, absolute: Callable[[str], str]) -> dict[str, Any]:
        """The options that name files but are not inputs, with absolute paths."""
        return {key: Path(absolute(str(path))) for key, path in self.documents().items()}

    def documents(self) -> dict[str, Path]:
        """The options that are given as YAML files."""
        return {key: value for key, value in self if isinstance(value, Path)}


class SimulateOptions(Parameters):
    task: Literal["quadrotor", "reaching"]
    """What to simulate: people who learn to land a quadrotor, or reaches in three styles."""

    participants: int = Field(default=12, ge=1, le=1_000_000)
    """The number of simulated participants."""

    trials: int = Field(default=20, ge=1, le=10_000)
    """Trials for each of them."""

    seed: int = Field(default=0, ge=0)
    """The random seed."""

    setup: SetupFile | None = None
    """Quadrotor: changes to the plant, assistance, scoring, protocol or learners, or their file."""

    @model_validator(mode="after")
    def _fit_the_task(self) -> Self:
        if self.setup and self.task != "quadrotor":
            raise ValueError(f"The option 'setup' is for the quadrotor, not {self.task}.")
        return self


class SimulateStep(SimulateOptions, _Step):
    """Make a trajectory store of simulated data."""

    run: Literal["simulate"]


class ImportStep(ReadOptions, _Step):
    """Convert files to a trajectory store."""

    run: Literal["import"]
    source: Sources
    """Files, a folder or a pattern."""

    append: bool = False
    """Add new trajectories to the end of the store, and keep those that are there."""


class _Reading(ReadOptions, _Step):
    source: Sources
    """A store, an earlier step as $name, or any source that import takes."""


class DistancesStep(DistanceOptions, _Reading):
    """Compute a DTW or MMD matrix."""

    gives, resumes = folders.MATRIX, True
    run: Literal["distances"]

    against: Sources | None = None
    """A second set, for the columns."""

    extend: bool = False
    """When trajectories were appended, compute only the new rows and columns."""

    @property
    def is_random(self) -> bool:
        return self.metric == "mmd"


class NeighborsStep(NeighborOptions, _Reading):
    """Find each trajectory's nearest others under DTW."""

    gives, resumes = folders.NEIGHBORS, True
    run: Literal["neighbors"]

    against: Sources | None = None
    """The set to search. Default: the source itself."""


class CompareStep(GroupTestOptions, _Reading):
    """Test whether groups of trajectories differ."""

    gives, resumes = folders.COMPARISON, True
    run: Literal["compare"]


class ExemplarOptions(ValidationOptions):
    exemplars: Sources | None = None
    """Trajectories with known stages. Default: those of the source that have one."""

    label: str | None = None
    """The variable that holds known stages. Default: stage or label."""

    labels: OneSource | None = None
    """A table that lists some trials, each with its stage."""

    per_stage: int | None = Field(default=None, ge=1)
    """Draw at most this many exemplars of each stage."""

    seed: int = Field(default=0, ge=0)
    """Seeds that draw."""

    model: OneSource | None = None
    """A saved classifier, or an earlier classification, to use in place of exemplars."""


class ClassifyStep(ExemplarOptions, ClassifierOptions, _Reading):
    """Give each trial the stage whose exemplars it is nearest to."""

    gives, resumes = folders.STAGES, True
    run: Literal["classify"]

    rules: Rules = "paper"  # type: ignore[assignment]
    """The stages that are feasible: the paper's rules on `landing`, none, a table or its file."""

    @property
    def is_random(self) -> bool:
        return self.per_stage is not None

    @model_validator(mode="after")
    def _one_classifier(self) -> Self:
        fitting = {
            *ClassifierOptions.model_fields,
            "exemplars",
            "per_stage",
            "channels",
            "folds",
            "unit",
        }
        if self.model and (given := sorted(fitting & self.model_fields_set)):
            raise ValueError(f"The model is already fitted, so leave out {given[0]!r}.")
        return self


class FeaturesStep(FeatureOptions, _Reading):
    """Measure the FARPLS features and criterion series of a robot's episodes."""

    run: Literal["features"]


class ClusterStep(ClusterOptions, _Reading):
    """Cluster trajectories, features or a matrix."""

    takes = _Step.takes | {"source": {folders.TRAJECTORIES, folders.MATRIX}}
    gives, resumes = folders.CLUSTERS, True
    run: Literal["cluster"]


class SampleStep(SampleOptions, _Reading):
    """Draw a sample that covers every cluster and keeps the features' distributions."""

    run: Literal["sample"]

    clusters: OneSource | None = None
    """A result of cluster on the same trajectories."""

    by: str | None = None
    """A variable whose groups are covered, in place of clusters."""

    @model_validator(mode="after")
    def _one_grouping(self) -> Self:
        if self.clusters and self.by:
            raise ValueError("Give clusters or by, not both.")
        return self


class RankStep(RankOptions, TextOptions, _Step):
    """Rank items from pairwise comparisons, and judge the labelers."""

    takes = _Step.takes | {"source": _TABLES, "features": _SETS}
    gives, resumes = folders.RANKING, True
    run: Literal["rank"]

    source: OneSource
    """A CSV or Parquet file of comparisons, or a label store."""

    features: OneSource | None = None
    """Trajectories with features, for a reward model."""


class StudyStep(StudyOptions, _Step):
    """Simulate a study many times, for its power."""

    takes = _Step.takes | {"pool": _SETS}
    gives, resumes = folders.STUDY, True
    run: Literal["study"]

    design: str
    """training, labelling or crowd, or your own as file.py:function or module:function."""

    pool: OneSource | None = None
    """For the labelling design: a store of features to label, in place of the example pool."""

    def located(self, absolute: Callable[[str], str]) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        file, _, function = self.design.rpartition(":")
        if file.endswith(".py") or "$" in file:
            changes["design"] = f"{absolute(file)}:{function}"
        # Of all parameters, only this one is known to be a path. It is relative to no job file.
        if self.design == "labelling" and isinstance(pool := self.fixed.get("pool"), str):
            changes["fixed"] = self.fixed | {"pool": expanded(pool)}
        return changes


class WarpStep(WarpOptions, _Reading):
    """Write the DTW warping path of one pair as CSV."""

    gives = FILE
    run: Literal["warp"]

    first: str
    """The id of one trajectory. Its steps are the column i."""

    second: str
    """The id of the other. Its steps are the column j."""

    @property
    def suffix(self) -> str:
        return ".csv"


class ExportStep(_Step):
    """Save a result or trajectories' variables as a table, or a matrix as a picture."""

    takes, gives = {"source": _EXPORTED}, FILE
    run: Literal["export"]
    source: OneSource
    """A result store, or an earlier step as $name."""

    format: Literal["csv", "png", "svg", "pdf"] = "csv"

    table: Table | None = None
    """Another table of features, of a ranking, of a study or of a label or trial store."""

    def takes_from(self, key: str) -> set[str]:
        if self.table:
            return {KIND_WITH_TABLE[self.table]} if self.table in KIND_WITH_TABLE else set()
        return _EXPORTED if self.format == "csv" else {folders.MATRIX}

    @property
    def suffix(self) -> str:
        return f".{self.format}"


class ReportStep(_Step):
    """Write one HTML page on stores and results, and its figures as files."""

    takes, gives = {"source": set(folders.DESCRIPTIONS)}, FILE
    run: Literal["report"]
    source: Sources
    """Stores, results or a job's output folder, or earlier steps as $name."""

    @property
    def suffix(self) -> str:
        return ".html"


Step = Annotated[
    SimulateStep
    | ImportStep
    | DistancesStep
    | NeighborsStep
    | CompareStep
    | ClassifyStep
    | FeaturesStep
    | ClusterStep
    | SampleStep
    | RankStep
    | StudyStep
    | WarpStep
    | ExportStep
    | ReportStep,
    Field(discriminator="run"),
]
ResultStep = NeighborsStep | CompareStep | ClassifyStep | ClusterStep | RankStep | StudyStep
"""Those that give a `Computation`."""
