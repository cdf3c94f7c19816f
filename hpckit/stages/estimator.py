"""The classifier as a scikit-learn estimator."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from hpckit.analysis.python import CallOptions
from hpckit.engine.engine import Engine
from hpckit.engine.options import ClientOptions
from hpckit.engine.work import Work
from hpckit.errors import HpckitError, explained_os_errors
from hpckit.formats.importing import trajectories_of
from hpckit.formats.options import ReadOptions
from hpckit.signatures import keywords_of
from hpckit.stages.classification import Classification, decisions, held_out
from hpckit.stages.conventions import as_series, as_stages
from hpckit.stages.evaluation import CrossValidation
from hpckit.stages.feasibility import denied
from hpckit.stages.labels import UNKNOWN, Exemplars, codes_of, labels_of
from hpckit.stages.model import Model
from hpckit.stages.options import ClassifierOptions, ValidationOptions
from hpckit.store import folders
from hpckit.store.in_memory import tables_in
from hpckit.store.result_store import result_of, write_result
from hpckit.store.trajectories import Trajectories, numbered

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.keywords import CallKeywords, ComputeKeywords


class _UnfittedError(HpckitError, NotFittedError):
    pass


class StageClassifier(ClassifierMixin, BaseEstimator):
    """Gives each trial the feasible stage whose exemplars it is nearest to.

    `X` and `dataset` are trajectories, as for `hk.dtw_matrix`. `y` and `stages` are a label for
    each, or the name of a variable that holds them. Those whose label is NaN or empty are skipped.

    Args:
        preset: "paper" is the authors' exact rule. Other options override its parts.
        method: "mmd", "centroid", or a metric such as "dtw" under which the nearest exemplars vote.
        rules: "paper", None, or the stages that each value of a variable allows, such as
            `{"landing": {"crash": [1], "landed": [1, 2]}}`.
        channels: The channels to use. Default: all of the exemplars'.
        scale: "zscore", "trajectory", "flat", or None for no scaling. "auto" is "zscore".
        weights: Factors on the channels' squared differences, by name or in order.
        embedding: "views", "path" or "states". Default: "views", which withstands channels that
            were recorded differently, unless the exemplars clearly favour another.
        length: The steps that a trial is resampled to.
        sigma: The bandwidth, in scaled units, or for "views" in median distances. Default: chosen
            from the exemplars.
        nearest: How many of a stage's nearest exemplars stand for it, or "all". Default: chosen
            with the bandwidth.
        unbiased: Remove the advantage of a stage that has more exemplars. Default: yes.
        k: How many exemplars vote under a metric.
        window: The window of a metric that has one, such as DTW.
        metric_params: The metric's other options, such as `{"normalize": True}`.

    Attributes:
        classes_: The stages.
        settings_: The rule as fitted, with the `embedding` and `sigma` that were chosen.
        n_features_in_: The time steps of a 2-D array, if `fit` got one. Others may have any length.

    Examples:
        >>> import hpckit as hk
        >>> rising, falling = [0, 1, 2, 3], [3, 2, 1, 0]
        >>> classifier = hk.StageClassifier().fit([rising, falling], ["up", "down"])
        >>> classifier.predict([[0, 0, 1, 2, 3, 3]]).tolist()
        ['up']
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        method: str = "mmd",
        rules: str | Mapping[str, Mapping[Any, Sequence]] | None = "paper",
        channels: str | Sequence[str] | None = None,
        scale: str | None = "auto",
        weights: Mapping[str, float] | Sequence[float] | None = None,
        embedding: str | None = None,
        length: int | None = None,
        sigma: float | None = None,
        nearest: int | str | None = None,
        unbiased: bool | None = None,
        k: int = 1,
        window: int | None = None,
        metric_params: Mapping[str, Any] | None = None,
    ) -> None:
        self.preset, self.method, self.rules, self.channels = preset, method, rules, channels
        self.scale, self.weights, self.embedding, self.length = scale, weights, embedding, length
        self.sigma, self.nearest, self.unbiased = sigma, nearest, unbiased
        self.k, self.window, self.metric_params = k, window, metric_params

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _options(self) -> ClassifierOptions:
        fields = ClassifierOptions.model_fields
        values = {name: value for name, value in vars(self).items() if name in fields}
        scale = None if self.scale == "auto" else self.scale or "none"
        values |= {"scale": scale, "rules": self.rules or "none", **(self.metric_params or {})}
        return ClassifierOptions.checked(**values)

    def _exemplars(self, dataset: Any, stages: Any) -> Exemplars:
        reading = ReadOptions.checked(channels=self.channels)
        trials = trajectories_of(as_series(dataset), reading)
        exemplars = Exemplars.among(trials, labels_of(trials, as_stages(stages)), reading.channels)
        denied(self._options().rules, exemplars)
        return exemplars

    def _trials(self, dataset: Any) -> Trajectories:
        """In a table, a channel that happens to be constant must still be read as one."""
        channels = list(self._fitted().exemplars.trials.channels)
        is_table = tables_in(dataset) is not None and channels != list(numbered(len(channels)))
        reading = ReadOptions(channels=channels if is_table else None)
        return trajectories_of(as_series(dataset), reading)

    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):
            raise _UnfittedError("This classifier has no exemplars yet. Call fit or load first.")
        return self.model_

    def _adopt(self, model: Model) -> Self:
        self.model_: Model = model
        self.classes_, self.settings_ = model.exemplars.classes, model.described()
        return self

    @explained_os_errors()
    def fit(self, X: Any, y: Any) -> Self:
        """Take the trajectories that have a stage as exemplars."""
        options, X = self._options(), as_series(X)
        self._adopt(Model(self._exemplars(X, y), options))
        self.__dict__.pop("n_features_in_", None)
        if isinstance(X, np.ndarray) and X.ndim == 2:
            self.n_features_in_ = X.shape[1]
        return self

    @keywords_of(ClientOptions)
    @explained_os_errors()
    def predict(self, X: Any, **keywords: Unpack["ComputeKeywords"]) -> np.ndarray:
        """Return each trajectory's stage."""
        model = self._fitted()
        with _engine(ClientOptions.checked(**keywords)) as engine:
            return self.classes_[decisions(Work(engine), model, self._trials(X))["code"]]

    @keywords_of(CallOptions)
    @explained_os_errors()
    def classify(self, dataset: Any, **keywords: Unpack["CallKeywords"]) -> "xr.Dataset":
        """Return each trajectory's `stage`, `margin` and `unlike` flag, and its `distance` to each
        candidate stage with whether that is `feasible`.
        """
        model, trials = self._fitted(), self._trials(dataset)
        with _engine(call := CallOptions.checked(**keywords)) as engine:
            request = Classification(
                trials, model.exemplars, model.options, model.settings, model=model
            )
            return request.computation().run(engine, call.out, call.overwrite)[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the trajectories that have a stage."""
        trials, truth = self._labelled(X, y)
        known = truth != UNKNOWN
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        right = self.predict(trials.take(known)) == self.classes_[truth[known]]
        return float(np.average(right, weights=weights))

    @keywords_of(ClientOptions)
    @explained_os_errors()
    def evaluate(
        self, dataset: Any, stages: Any, **keywords: Unpack["ComputeKeywords"]
    ) -> "xr.Dataset":
        """Score this classifier and the nearest centroid on the trials that are not exemplars.

        Returns `accuracy`, `within_one`, `stage_accuracy`, `confusion` and `agreement`.
        """
        model, (trials, truth) = self._fitted(), self._labelled(dataset, stages)
        if ((truth := model.exemplars.unseen(trials, truth)) == UNKNOWN).all():
            raise HpckitError("These are all exemplars. To test on them, use cross_validate.")
        with _engine(ClientOptions.checked(**keywords)) as engine:
            work = Work(engine)
            return held_out(work, model, trials, truth, decisions(work, model, trials)["code"])

    @keywords_of(ClientOptions)
    @explained_os_errors()
    def cross_validate(
        self,
        dataset: Any,
        stages: Any,
        *,
        unit: str | None = None,
        folds: int = 5,
        **keywords: Unpack["ComputeKeywords"],
    ) -> "xr.Dataset":
        """Like `evaluate`, but fitting on all the folds but one in turn. It needs no earlier fit.

        The trials of a `unit`, which by default is the participant, stay in one fold.
        """
        options, validation = self._options(), ValidationOptions.checked(unit=unit, folds=folds)
        with _engine(ClientOptions.checked(**keywords)) as engine:
            exemplars = self._exemplars(dataset, stages)
            return CrossValidation.of(exemplars, options, validation).run(Work(engine))

    def _labelled(self, dataset: Any, stages: Any) -> tuple[Trajectories, np.ndarray]:
        classes, trials = self._fitted().exemplars.classes, self._trials(dataset)
        truth = codes_of(labels_of(trials, as_stages(stages)), classes)
        if (truth == UNKNOWN).all():
            raise HpckitError("No trial has a stage to check against.")
        return trials, truth

    @explained_os_errors()
    def save(self, path: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the exemplars and the rule as a zarr store. Nothing in it is code."""
        stored = result_of(*self._fitted().stored)
        write_result(Path(path).expanduser(), folders.CLASSIFIER, stored, overwrite)

    @classmethod
    @explained_os_errors()
    def load(cls, path: str | os.PathLike) -> Self:
        """Read a saved classifier, or the one that made a stored classification."""
        model = Model.load(Path(path).expanduser())
        given, parameters = model.options.given(), cls().get_params()
        others = {name: given.pop(name) for name in given.keys() - parameters.keys()}
        channels = list(model.exemplars.trials.channels)
        return cls(**given, channels=channels, metric_params=others or None)._adopt(model)


def _engine(options: ClientOptions) -> Engine:
    return Engine(options, options.client)
