"""Turn a step into the request for its result, for a run and for a plan alike."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpckit.clustering.options import ClusterOptions
from hpckit.clustering.public import clustering_of
from hpckit.clustering.request import MATRICES, Clustering
from hpckit.distances.inputs import open_sides
from hpckit.distances.neighbors import Search
from hpckit.distances.options import NeighborOptions
from hpckit.errors import HpckitError, listing
from hpckit.formats.importing import trajectories_of
from hpckit.formats.options import ReadOptions, TextOptions
from hpckit.preferences.options import RankOptions
from hpckit.stages.classification import Classification
from hpckit.stages.evaluation import CrossValidation
from hpckit.stages.labels import Exemplars
from hpckit.stages.model import Model
from hpckit.stages.options import ClassifierOptions, RuleFile, ValidationOptions
from hpckit.statistics.group_test import GroupTest
from hpckit.statistics.options import GroupTestOptions
from hpckit.store import folders, names
from hpckit.store.trajectories import Trajectories
from hpckit.studies.options import StudyOptions
from hpckit.studies.running import Study
from hpckit.workflow.steps import (
    ClassifyStep,
    ClusterStep,
    CompareStep,
    NeighborsStep,
    RankStep,
    ResultStep,
    StudyStep,
)

if TYPE_CHECKING:
    from hpckit.preferences.ranking import Ranking

Opener = Callable[[list[str], ReadOptions], Any]
_USUAL_LABELS = "stage", "learning_stage", "label"


def request_of(
    step: ResultStep,
    output: Path,
    opened: Opener = trajectories_of,
) -> "Search | GroupTest | Classification | Clustering | Ranking | Study":
    """A plan passes its own `opened`, which gives stand-ins for data that does not exist yet."""
    if isinstance(step, StudyStep):
        pool = {"pool": step.pool[0]} if step.pool else {}
        return Study(
            step.design, step.part(StudyOptions).model_copy(update={"fixed": step.fixed | pool})
        )
    if isinstance(step, RankStep):
        from hpckit.preferences.ranking import Ranking

        features = step.features and opened(step.features, ReadOptions())
        return Ranking(step.source[0], features, step.part(RankOptions), step.part(TextOptions))
    reading = step.part(ReadOptions)
    is_matrix = isinstance(step, ClusterStep) and (
        step.metric == "precomputed" or folders.kind_of(Path(step.source[0])) == folders.MATRIX
    )
    trials: Any = step.source if is_matrix else opened(step.source, reading)
    chosen = ReadOptions(channels=step.channels)
    match step:
        case ClusterStep():
            return clustering_of(
                trials, step.part(ClusterOptions), chosen, output.parent / MATRICES
            )
        case NeighborsStep():
            others = step.against and opened(step.against, reading)
            return Search(open_sides(trials, others, chosen), step.part(NeighborOptions))
        case CompareStep():
            return GroupTest(open_sides(trials, None, chosen)[0], step.part(GroupTestOptions))
    if step.model:
        model, trials = Model.load(Path(step.model[0])), _with_labels(trials, step)
        label = _label_of(trials, step, required=bool(step.label or step.labels))
        return Classification(trials, model.exemplars, model.options, model.settings, label)

    known = _with_labels(opened(step.exemplars, reading) if step.exemplars else trials, step)
    trials, label = trials if step.exemplars else known, _label_of(known, step, required=True)
    assert label
    exemplars = Exemplars.among(
        known, known.variables[label], step.channels, step.per_stage, step.seed
    )
    options, validation = _classifier_options(step), step.part(ValidationOptions)
    folds = CrossValidation.of(exemplars, options, validation) if validation.folds else None
    return Classification(
        trials, exemplars, options, None, names.find(label, trials.variables), folds
    )


def _with_labels(trials: Trajectories, step: ClassifyStep) -> Trajectories:
    if not step.labels:
        return trials
    from hpckit.formats.joins import with_side_table

    return with_side_table(trials, Path(step.labels[0]), step.part(ReadOptions), partial=True)


def _label_of(trials: Trajectories, step: ClassifyStep, required: bool) -> str | None:
    if step.label:
        return names.require(step.label, trials.variables, "variable")
    spelled = {names.plain(name): name for name in trials.variables}
    label = next((spelled[name] for name in _USUAL_LABELS if name in spelled), None)
    if required and not label:
        raise HpckitError(
            f"No variable is called stage or label. There are: {listing(trials.variables)}. Name "
            "the one that holds the exemplars' stages with --label"
            + ("." if step.labels else ", or give --labels, --exemplars or --model.")
        )
    return label


def _classifier_options(step: ClassifyStep) -> ClassifierOptions:
    given: dict[str, Any] = step.given(ClassifierOptions)
    if isinstance(step.rules, Path):
        from hpckit.documents import read_document

        given["rules"] = read_document(step.rules, RuleFile).root
    return ClassifierOptions.checked(**given)
