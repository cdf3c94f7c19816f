"""The analysis `classify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from hpckit.analysis import Inputs, Kind, Reading, ResultAnalysis
from hpckit.analysis.declaration import FILES, SETS, OneSource, Sources
from hpckit.analysis.kinds import Facts
from hpckit.errors import HpckitError, listing
from hpckit.formats.options import ReadOptions
from hpckit.parameters import named_or_described
from hpckit.stages.options import ClassifierOptions, RuleFile, RuleTable, ValidationOptions
from hpckit.store import folders, names

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.report.parts import Parts
    from hpckit.stages.classification import Classification
    from hpckit.store.trajectories import Trajectories

    Rules = Literal["paper", "none"] | RuleTable | Path
else:
    Rules = named_or_described(Literal["paper", "none"], RuleTable)

_USUAL_LABELS = "stage", "learning_stage", "label"


def _counts(result: "xr.Dataset", variable: str) -> dict[str, int]:
    stages = result[variable].values
    return {str(stage): int((stages == stage).sum()) for stage in result["candidate"].values}


class SavedClassifier(Kind):
    name, description, version, resumes = folders.CLASSIFIER, "a saved classifier", 2, False
    unlisted = ("classifier",)

    def findings(self, result: "xr.Dataset") -> Facts:
        return {"exemplars": _counts(result, "exemplar_stage")}

    def table(self, result: "xr.Dataset", name: str | None) -> Any:
        return result[["exemplar_stage", "exemplar_steps"]].to_dataframe().reset_index()

    def figures(self, result: "xr.Dataset") -> "Parts":
        from hpckit.stages import figures

        return figures.exemplars(result)


class Stages(Kind):
    name, description, version, unlisted = folders.STAGES, "a classification", 2, ("classifier",)

    def findings(self, result: "xr.Dataset") -> Facts:
        findings = {
            "trajectories": result.sizes["trajectory"],
            "stages": _counts(result, "stage"),
            "unlike_any_exemplar": int(result["unlike"].sum()),
        } | SAVED_CLASSIFIER.findings(result)
        if "check" in result.dims:
            measures = result[[name for name in ("accuracy", "within_one") if name in result]]
            table = measures.to_dataframe(["check", "classifier"]).round(4).to_dict("index")
            findings["checks"] = {", ".join(key): row for key, row in table.items()}
        return findings

    def figures(self, result: "xr.Dataset") -> "Parts":
        from hpckit.stages import figures

        return figures.classification(result)


SAVED_CLASSIFIER = SavedClassifier()


class Classify(ValidationOptions, ClassifierOptions, Reading, ResultAnalysis):
    """Give each trial the learning stage whose exemplars are nearest."""

    gives, flags = Stages(), {"unbiased": {"negative": "--biased"}}
    takes = {"exemplars": SETS, "labels": FILES, "model": frozenset([folders.STAGES])}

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

    rules: Rules = "paper"  # type: ignore[assignment]
    """The stages that are feasible: "paper" for its rules on landing, "none", or a table of rules
    or its YAML file."""

    @property
    def is_random(self) -> bool:
        return self.per_stage is not None

    @model_validator(mode="after")
    def _one_classifier(self) -> Self:
        fitting = {*ClassifierOptions.model_fields, *ValidationOptions.model_fields}
        fitting |= {"exemplars", "per_stage", "channels"}
        if self.model and (given := sorted(fitting & self.model_fields_set)):
            raise ValueError(f"The model is already fitted, so leave out {given[0]!r}.")
        return self

    def request(self, inputs: Inputs) -> "Classification":
        from hpckit.stages.classification import Classification
        from hpckit.stages.evaluation import CrossValidation
        from hpckit.stages.labels import Exemplars
        from hpckit.stages.model import Model

        trials = inputs.trajectories()
        if self.model:
            model, trials = Model.load(inputs.one("model")), self._with_labels(trials)
            label = self._label_of(trials, required=bool(self.label or self.labels))
            return Classification(trials, model.exemplars, model.options, model.settings, label)

        known = self._with_labels(inputs.trajectories("exemplars") if self.exemplars else trials)
        trials, label = trials if self.exemplars else known, self._label_of(known, required=True)
        assert label
        exemplars = Exemplars.among(
            known, known.variables[label], self.channels, self.per_stage, self.seed
        )
        options, validation = self._classifier_options(), self.part(ValidationOptions)
        folds = CrossValidation.of(exemplars, options, validation) if validation.folds else None
        label = names.find(label, trials.variables)
        return Classification(trials, exemplars, options, None, label, folds)

    def _with_labels(self, trials: "Trajectories") -> "Trajectories":
        if not self.labels:
            return trials
        from hpckit.formats.joins import with_side_table

        return with_side_table(trials, Path(self.labels[0]), self.part(ReadOptions), partial=True)

    def _label_of(self, trials: "Trajectories", required: bool) -> str | None:
        if self.label:
            return names.require(self.label, trials.variables, "variable")
        spelled = {names.plain(name): name for name in trials.variables}
        label = next((spelled[name] for name in _USUAL_LABELS if name in spelled), None)
        if required and not label:
            raise HpckitError(
                f"No variable is called stage or label. There are: {listing(trials.variables)}. "
                "Name the one that holds the exemplars' stages with --label"
                + ("." if self.labels else ", or give --labels, --exemplars or --model.")
            )
        return label

    def _classifier_options(self) -> ClassifierOptions:
        given: dict[str, Any] = self.given(ClassifierOptions)
        if isinstance(self.rules, Path):
            from hpckit.documents import read_document

            given["rules"] = read_document(self.rules, RuleFile).root
        return ClassifierOptions.checked(**given)
