"""How a classifier decides, and how it is checked."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, RootModel, model_validator

from hpckit.distances.declaration import Metric
from hpckit.distances.options import DECLARED, Weights, options_of
from hpckit.parameters import Names, Parameters

_PRESETS: dict[str | None, dict[str, Any]] = {
    None: {"scale": "zscore", "unbiased": True},
    "paper": {
        "embedding": "path",
        "length": 1000,
        "scale": "flat",
        "sigma": 25.0,
        "nearest": "all",
        "unbiased": False,
    },
}
_RULE_OPTIONS = {
    "mmd": ("embedding", "length", "sigma", "nearest", "unbiased"),
    "centroid": ("length",),
}
_VOTING_METRICS = [name for name in DECLARED if name not in _RULE_OPTIONS]
"""The other methods: the nearest exemplars under the metric of that name vote."""

if TYPE_CHECKING:

    class _OfVotingMetrics(Parameters): ...
else:
    # A classification's seed draws its exemplars, and must not change the rule.
    _OfVotingMetrics = options_of(_VOTING_METRICS, without=["seed"])

_METHOD_OPTIONS = _RULE_OPTIONS | {
    name: ("k", *(option for option in DECLARED[name].model_fields if option != "seed"))
    for name in _VOTING_METRICS
}
_SPECIFIC = list(dict.fromkeys(name for names in _METHOD_OPTIONS.values() for name in names))
_STORED_WHEN_SET = _OfVotingMetrics.model_fields.keys() - {"window", *_RULE_OPTIONS["mmd"]}
"""Left out of a request while at their defaults, so that a new metric outdates no stored result."""


def _text_keys(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _text_keys(item) for key, item in value.items()}
    return value


RuleTable = Annotated[dict[str, dict[str, Names]], BeforeValidator(_text_keys)]
"""For each variable and each of its values, the stages that a trial may then have."""


class RuleFile(RootModel[RuleTable], defer_build=True):
    pass


class ClassifierOptions(_OfVotingMetrics):
    shared_names = "length", "sigma"

    preset: Literal["paper"] | None = None
    """The authors' exact rule, in place of one that is fitted to the exemplars."""

    method: Literal[*_METHOD_OPTIONS] = "mmd"  # type: ignore[valid-type]
    """The least MMD, the nearest centroid, or a vote of the nearest exemplars under a metric."""

    rules: Literal["paper", "none"] | RuleTable = "paper"
    """The stages that a trial may have: the paper's rules on `landing`, none, or a table."""

    scale: Literal["none", "zscore", "trajectory", "flat"] | None = None
    """Z-score each channel over the exemplars (the default), or within each trial, or each
    trial's flattened path as a whole."""

    weights: Weights = None
    """Factors on channels' squared differences, after scaling: by name (x=2,y=0.5), or in order."""

    embedding: Literal["views", "path", "states"] | None = None
    """MMD: compare five views of each channel, whole paths, or sets of steps. Default: views,
    unless the exemplars clearly favour another."""

    length: int | None = Field(default=None, ge=1, le=100_000)
    """The steps that a trial is resampled to. Default: the longest exemplar's, but at most 32 for
    views, 1,000 for a path and 64 for states."""

    sigma: float | None = Field(default=None, ge=1e-100, le=1e100)
    """MMD: the bandwidth, which for views is a multiple of their median distances. Default: chosen
    from the exemplars."""

    nearest: Annotated[int, Field(ge=1, le=30)] | Literal["all"] | None = None
    """MMD: how many of a stage's nearest exemplars stand for it. Default: chosen with the
    bandwidth."""

    unbiased: bool | None = None
    """MMD: remove the advantage of a stage that has more exemplars. Default: yes."""

    k: int = Field(default=1, ge=1)
    """Under a metric: how many exemplars vote."""

    @model_validator(mode="after")
    def _fit_the_method(self) -> Self:
        for name in self._changed():
            if name not in _METHOD_OPTIONS[self.method]:
                raise ValueError(f"The option {name!r} is not for the method {self.method}.")
        if self.voting_metric() and self.resolved()["scale"] == "flat":
            raise ValueError(
                f"The method {self.method} does not flatten trials. Leave out the preset, or set "
                "a scale."
            )
        if self.embedding == "views" and not self._suit_views():
            raise ValueError(
                "The embedding 'views' scales each channel by itself, and uses all exemplars. "
                "Leave out the preset, the scale and nearest."
            )
        return self

    def _changed(self) -> dict[str, Any]:
        """The options of single methods that are not at their defaults."""
        fields, values = ClassifierOptions.model_fields, vars(self)
        return {name: values[name] for name in _SPECIFIC if values[name] != fields[name].default}

    def voting_metric(self) -> Metric | None:
        """The metric under which the nearest exemplars vote, if that is the method."""
        if self.method in _RULE_OPTIONS:
            return None
        values = {name: value for name, value in self._changed().items() if name != "k"}
        return DECLARED[self.method].checked(**values)

    def identity(self) -> dict[str, Any]:
        values = self.model_dump(mode="json", exclude=_STORED_WHEN_SET - self._changed().keys())
        metric = self.voting_metric()
        return values | {"revision": metric.revision} if metric and metric.revision else values

    def _suit_views(self) -> bool:
        resolved = self.resolved()
        return resolved["scale"] in ("zscore", "trajectory") and self.nearest in (None, "all")

    def embeddings(self) -> list[str]:
        """Those that the options leave open, with the usual one first."""
        if given := self.resolved()["embedding"]:
            return [given]
        # A bandwidth on its own is in the data's scaled units, which views do not have.
        with_views = self._suit_views() and self.sigma is None
        return ["views", "states", "path"] if with_views else ["states", "path"]

    def resolved(self) -> dict[str, Any]:
        """The options of this method, with the preset's where none is given. None is still open."""
        preset, unset = _PRESETS[self.preset], _STORED_WHEN_SET - self._changed().keys()
        names = "method", "scale", *_METHOD_OPTIONS[self.method]
        given = {name: getattr(self, name) for name in names if name not in unset}
        return {name: preset.get(name) if value is None else value for name, value in given.items()}

    def baseline(self) -> "ClassifierOptions":
        """The nearest-centroid rule that sees the same data."""
        shared = "preset", "rules", "scale", "weights"
        length = self.length if self.embedding in (None, "path") else None
        values = {name: getattr(self, name) for name in shared}
        return ClassifierOptions.checked(method="centroid", length=length, **values)


class ValidationOptions(Parameters):
    folds: int = Field(default=5, ge=0, le=1000)
    """Folds for the cross-validation of the exemplars, or 0 for none."""

    unit: str | None = None
    """The variable whose trials stay together in a fold, or "trajectory". Default: the
    participant, if the data has one."""
