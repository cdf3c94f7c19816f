"""What a distance matrix measures. All of this is part of a result's identity."""

import functools
import inspect
import operator
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, create_model, model_validator
from pydantic.fields import FieldInfo

from hpckit.distances.declaration import Metric
from hpckit.distances.metrics.dtw import DtwMetric
from hpckit.distances.metrics.mmd import MmdMetric
from hpckit.parameters import Parameters
from hpckit.registry import METRICS

DECLARED: dict[str, type[Metric]] = METRICS.all()


def _dtype_name(value: Any) -> Any:
    return getattr(value, "__name__", None) or str(value)


def _weights(value: Any) -> Any:
    """Also take the command line's spellings: "x=2,y=0.5" and "2,0.5"."""
    if isinstance(value, str):
        items = [item.rpartition("=") for item in value.split(",")]
        if "=" in value:
            return {name: weight for name, _, weight in items}
        if re.search(r"[^\d\s.,eE+-]", value):
            raise ValueError(f"Write weights like x=2,y=0.5 or like 2,0.5, not like {value!r}.")
        return [weight for _, _, weight in items]
    is_labelled_series = hasattr(value, "iloc") and value.index.dtype.kind == "O"
    if isinstance(value, Mapping) or is_labelled_series:
        return {str(name): weight for name, weight in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


Weights = Annotated[
    dict[str, NonNegativeFloat] | list[NonNegativeFloat] | None, BeforeValidator(_weights)
]


class ScaleOptions(Parameters):
    scale: Literal["none", "zscore", "trajectory"] | None = None
    """Z-score each channel over all the data, or within each trajectory. Default: the metric's
    choice, which is none for dtw and zscore for mmd."""

    weights: Weights = None
    """Factors on channels' squared differences, after scaling: by name (x=2,y=0.5), or one for
    each channel in order."""


class Precision(Parameters):
    dtype: Annotated[Literal["float64", "float32"], BeforeValidator(_dtype_name)] = "float64"
    """float32 is about twice as fast, and good to about six digits."""

    device: Literal["cpu", "cuda"] = "cpu"
    """cuda is an NVIDIA GPU, for DTW and the states MMD."""


class WarpOptions(DtwMetric, ScaleOptions):
    """Those of a warping path."""


class MmdOptions(MmdMetric, ScaleOptions):
    """Those of a group test's distances."""


class _DistinctNames(Parameters):
    shared_names: ClassVar[tuple[str, ...]] = ("seed",)
    """The fields that mean the same as a metric's option of that name."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_clashes(cls, values: Any) -> Any:
        for metric, option in _clashes(cls):
            raise ValueError(
                f"The metric {metric} has an option {option!r}, and hpckit uses that name for "
                "something else. Rename the option, or uninstall the metric's package."
            )
        return values


@functools.cache
def _clashes(model: type[_DistinctNames]) -> list[tuple[str, str]]:
    names = [name for base in model.__mro__ for name in inspect.get_annotations(base)]
    return [
        (metric, option)
        for metric, declared in DECLARED.items()
        for option in declared.model_fields
        if names.count(option) > 1 and option not in model.shared_names
    ]


def options_of(metrics: Iterable[str], without: Iterable[str] = ()) -> type[Parameters]:
    """A model with a field for each option of these metrics."""
    declarations: dict[str, dict[str, FieldInfo]] = {}
    for metric in metrics:
        for name, field in DECLARED[metric].model_fields.items():
            declarations.setdefault(name, {})[metric] = field
    fields: dict[str, Any] = {
        name: _merged(by_metric) for name, by_metric in declarations.items() if name not in without
    }
    return create_model("OptionsOfMetrics", __base__=_DistinctNames, **fields)


def _merged(by_metric: Mapping[str, FieldInfo]) -> tuple[Any, Any]:
    """One field that takes what any of these takes. The chosen metric then checks the value."""
    types, defaults, users = [], [], dict[str, list[str]]()
    for metric, field in by_metric.items():
        types.append(field.rebuild_annotation())
        defaults.append(None if field.is_required() else field.get_default())
        users.setdefault(field.description or "", []).append(metric)
    default = defaults[0] if defaults.count(defaults[0]) == len(defaults) else None
    if default is None:
        types.append(None)
    description = " ".join(f"{', '.join(names)}: {text}" for text, names in users.items())
    return functools.reduce(operator.or_, types), Field(default=default, description=description)


if TYPE_CHECKING:

    class _OfEveryMetric(Parameters): ...
else:
    _OfEveryMetric = options_of(DECLARED)
_METRIC_OPTIONS = frozenset([*_OfEveryMetric.model_fields, "by"])
_METRIC_HELP = " ".join(
    f"{name}: {(metric.__doc__ or metric.__name__).strip().splitlines()[0]}"
    for name, metric in DECLARED.items()
)


def _takes(metric: type[Metric], option: str) -> bool:
    return metric.compares_groups if option == "by" else option in metric.model_fields


class MetricOptions(Precision, _OfEveryMetric, ScaleOptions):
    """The options of all the registered metrics."""


class _OneMetric(MetricOptions):
    metric: Literal[*DECLARED] = Field(default="dtw", description=_METRIC_HELP)  # type: ignore[valid-type]

    @model_validator(mode="after")
    def _fit_the_metric(self) -> Self:
        for option in sorted(self.model_fields_set & _METRIC_OPTIONS):
            if not _takes(DECLARED[self.metric], option):
                users = ", ".join(name for name in DECLARED if _takes(DECLARED[name], option))
                raise ValueError(f"The option {option!r} is for {users}, not {self.metric}.")
        metric = self.chosen_metric()
        if self.device == "cuda" and (obstacle := metric.gpu_obstacle(self.metric)):
            raise ValueError(obstacle)
        return self

    def chosen_metric(self) -> Metric:
        return self.part(DECLARED[self.metric])

    @property
    def is_random(self) -> bool:
        """Whether it takes a job's seed."""
        return _takes(DECLARED[self.metric], "seed")


class NeighborOptions(_OneMetric):
    k: int = Field(default=1, ge=1, le=10_000)
    """How many neighbors to find for each trajectory."""


class DistanceOptions(_OneMetric):
    by: str | None = None
    """mmd: Compare the groups of this per-trajectory variable."""

    def identity(self, metric: Metric) -> dict[str, Any]:
        """The options that shape the values, with defaults spelled out."""
        grouping = {"by": self.by} if metric.compares_groups else {}
        scale = (self.scale or "none") if "scale" in self.model_fields_set else metric.default_scale
        options = grouping | metric.identity()
        return {"metric": self.metric, **options, "scale": scale, "dtype": self.dtype}
