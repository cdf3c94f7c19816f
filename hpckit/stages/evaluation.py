"""How often a classifier is right, beside the nearest centroid."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from hpckit.engine.work import Work
from hpckit.errors import HpckitError
from hpckit.stages.feasibility import feasible_stages
from hpckit.stages.labels import Exemplars, stage_numbers
from hpckit.stages.model import Model
from hpckit.stages.options import ClassifierOptions, ValidationOptions
from hpckit.store.design import EACH_TRAJECTORY
from hpckit.store.result_store import Arrays

if TYPE_CHECKING:
    import xarray as xr

BASELINE = "centroid"


def contenders(options: ClassifierOptions) -> dict[str, ClassifierOptions]:
    return {options.method: options} | {BASELINE: options.baseline()}


def scored(
    truth: np.ndarray, predicted: Mapping[str, np.ndarray], classes: np.ndarray
) -> "xr.Dataset":
    """The measures of each method's stage codes against the true ones."""
    import xarray as xr

    count, codes = len(classes), np.array(list(predicted.values()))
    confusion = np.array([np.bincount(truth * count + row, minlength=count**2) for row in codes])
    confusion, right = confusion.reshape(-1, count, count), codes == truth
    totals = np.where(confusion.any(axis=2), confusion.sum(axis=2), np.nan)
    measures = {
        "accuracy": ("classifier", right.mean(axis=1)),
        "stage_accuracy": (("classifier", "true"), confusion.diagonal(axis1=1, axis2=2) / totals),
        "confusion": (("classifier", "true", "predicted"), confusion),
    }
    labels = {
        "classifier": np.array(list(predicted), object),
        "true": classes,
        "predicted": classes,
    }
    if (numbers := stage_numbers(classes)) is not None:
        measures["within_one"] = (
            "classifier",
            (abs(numbers[codes] - numbers[truth]) <= 1).mean(axis=1),
        )
    if len(codes) == 2:
        cases = np.bincount(4 * truth + 2 * ~right[0] + ~right[1], minlength=4 * count)
        measures["agreement"] = ("true", "right"), cases.reshape(count, 4)
        labels["right"] = np.array(
            ["both", *(f"only {name}" for name in predicted), "neither"], object
        )
    return xr.Dataset(measures, labels)


@dataclasses.dataclass(frozen=True)
class CrossValidation:
    """Each fold is fitted from scratch, so the choice of the bandwidth is tested too."""

    exemplars: Exemplars
    options: ClassifierOptions
    unit: str
    fold_of: np.ndarray

    @classmethod
    def of(
        cls, exemplars: Exemplars, options: ClassifierOptions, validation: ValidationOptions
    ) -> "CrossValidation":
        if validation.folds < 2:
            raise HpckitError("Cross-validation needs at least 2 folds.")
        return cls(exemplars, options, *exemplars.folds(validation.unit, validation.folds))

    @property
    def folds(self) -> int:
        return int(self.fold_of.max()) + 1

    @property
    def testable(self) -> np.ndarray:
        """A trial can be right only if its stage has an exemplar in another fold."""
        pairs = np.unique(np.column_stack([self.exemplars.codes, self.fold_of]), axis=0)
        return np.bincount(pairs[:, 0])[self.exemplars.codes] > 1

    @property
    def obstacle(self) -> str | None:
        if self.testable.any():
            return None
        reason = f"No stage has exemplars in more than one fold by {self.unit}."
        if self.unit == EACH_TRAJECTORY:
            return reason
        return f"{reason} To leave out single trials, use --unit trajectory."

    def __call__(self, fold: int) -> Arrays:
        tested = self.exemplars.take(self.fold_of == fold)
        kept = self.exemplars.take(self.fold_of != fold)
        feasible = feasible_stages(self.options.rules, tested.classes, tested.trials)
        return {
            name: Model(kept, options).decide(tested.trials, feasible)["code"]
            for name, options in contenders(self.options).items()
        }

    def run(self, work: Work) -> "xr.Dataset":
        if self.obstacle:
            raise HpckitError(self.obstacle)
        codes = {name: np.empty(len(self.fold_of), np.int64) for name in contenders(self.options)}

        def place(fold: int, part: Arrays) -> None:
            for name, predicted in part.items():
                codes[name][self.fold_of == fold] = predicted

        work.run(self, np.ones(self.folds), "Cross-validating", place)
        codes = {name: predicted[self.testable] for name, predicted in codes.items()}
        measures = scored(self.exemplars.codes[self.testable], codes, self.exemplars.classes)
        return measures.assign_attrs(unit=self.unit, folds=self.folds)
