"""Stream trials through a classifier on the engine, and gather all that a report on them needs."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.engine.cost import PROCESS_BYTES, Cost
from hpckit.engine.work import Computation, Work
from hpckit.stages.evaluation import BASELINE, CrossValidation, scored
from hpckit.stages.feasibility import LANDING, applicable, denied
from hpckit.stages.labels import UNKNOWN, Exemplars, codes_of
from hpckit.stages.model import Model
from hpckit.stages.options import ClassifierOptions
from hpckit.stages.selection import Settings, settle
from hpckit.store import folders, names
from hpckit.store.result_store import Arrays, result_of
from hpckit.store.trajectories import SIMULATED, Trajectories, digest_of

if TYPE_CHECKING:
    import xarray as xr

CROSS_VALIDATION, HELD_OUT = "cross-validation", "held out"
_TASK_SECONDS, _SHORTEST_SECONDS = 1.0, 0.02


@dataclasses.dataclass(frozen=True)
class _Deciding:
    model: Model
    trials: Trajectories
    feasible: np.ndarray
    size: int

    def __call__(self, index: int) -> Arrays:
        rows = slice(index * self.size, (index + 1) * self.size)
        return self.model.decide(self.trials.take(rows), self.feasible[rows])


def decisions(work: Work, model: Model, trials: Trajectories, name: str = "trials") -> Arrays:
    """`Model.decide` in blocks, and the mask `feasible`."""
    trials, feasible = model.exemplars.matched(trials), model.feasible(trials)
    seconds = model.seconds(trials)

    def block_size() -> int:
        share = seconds.sum() / (4 * work.slots) if work.slots > 1 else math.inf
        return math.ceil(max(min(_TASK_SECONDS, share), _SHORTEST_SECONDS) / seconds.mean())

    size = work.settled(f"block of {name}", block_size)
    task = _Deciding(model, work.shared(name, trials.bare()), feasible, size)
    costs = np.add.reduceat(seconds, np.arange(0, len(trials), size))
    return work.gathered(task, costs, "Classifying") | {"feasible": feasible}


def held_out(
    work: Work, model: Model, trials: Trajectories, truth: np.ndarray, codes: np.ndarray
) -> "xr.Dataset":
    """Score the model's stage `codes` on the trials whose true ones are known."""
    rows = np.flatnonzero(truth != UNKNOWN)
    predicted: dict[str, np.ndarray] = {model.options.method: codes[rows]}
    if model.options.method != BASELINE:
        baseline = Model(model.exemplars, model.options.baseline())
        predicted[BASELINE] = decisions(work, baseline, trials.take(rows), "labelled")["code"]
    return scored(truth[rows], predicted, model.exemplars.classes)


@dataclasses.dataclass(frozen=True)
class Classification:
    """One request to classify trials.

    Args:
        settings: Those of a classifier that is already fitted.
        label: The variable of `trials` that holds true stages, if there is one.
        model: The classifier of these exemplars and settings, if it need not be built again.
    """

    trials: Trajectories
    exemplars: Exemplars
    options: ClassifierOptions
    settings: Settings | None = None
    label: str | None = None
    validation: CrossValidation | None = None
    model: Model | None = None

    def computation(self) -> Computation:
        def request() -> dict[str, Any]:
            checks = self.validation and [self.validation.unit, self.validation.folds]
            return self.options.identity() | {
                "label": self.label,
                "exemplars_digest": [self.exemplars.digest(), self.settings],
                "cross-validation": checks,
                "data_digest": digest_of(self.exemplars.matched(self.trials)),
            }

        return Computation(folders.STAGES, request, self._compute)

    def _stand_in(self) -> Model:
        """A model whose settings cost nothing to choose, and are the most expensive to use."""
        open_choice = {
            "sigma": 1.0,
            "embedding": self.options.resolved().get("embedding") or "states",
        }
        options = self.options.model_copy(
            update=open_choice if self.options.method == "mmd" else {}
        )
        return Model(self.exemplars, options, self.settings)

    def cost(self, slots: int, timed: bool) -> Cost:
        """From nominal rates."""
        model, count = self._stand_in(), len(self.trials)
        seconds = model.seconds(self.exemplars.matched(self.trials)).sum()
        fitting = 0.3 + 2 * model.seconds(self.exemplars.trials).sum()
        folds = self.validation.folds if self.validation else 0
        size = count * (9 * len(self.exemplars.classes) + 100 + 16 * len(self.trials.variables))
        return Cost(
            tasks=math.ceil(seconds / _TASK_SECONDS) + folds,
            parallel_seconds=seconds * (1.4 if self.label else 1) + folds * fitting,
            serial_seconds=fitting + 6e-9 * len(self.trials.channels) * self.trials.lengths.sum(),
            longest_task_seconds=max(fitting, min(seconds, _TASK_SECONDS)),
            process_bytes=PROCESS_BYTES + 200 * count,
            task_bytes=50_000_000 + 32 * len(self.exemplars) ** 2,
            driver_bytes=PROCESS_BYTES + 5 * size,
            disk_bytes=size,
            files=60,
        )

    def _compute(self, work: Work) -> "xr.Dataset":
        import xarray as xr

        exemplars = self.exemplars
        checks: dict[str, xr.Dataset] = {}
        notes = [SIMULATED] if self.trials.is_simulated else []
        notes += self._doubts()
        known = truth = np.full(len(self.trials), UNKNOWN)
        if self.label:
            known = codes_of(self.trials.variables[self.label], exemplars.classes)
            truth = exemplars.unseen(self.trials, known)
        settings = work.settled("rule", lambda: self.settings or settle(exemplars, self.options))
        model = self.model or Model(exemplars, self.options, settings)
        decided = decisions(work, model, self.trials)
        if self.validation and self.validation.obstacle:
            notes.append(f"No cross-validation. {self.validation.obstacle}")
        elif self.validation:
            checks[CROSS_VALIDATION] = self.validation.run(work)
        if (truth != UNKNOWN).any():
            checks[HELD_OUT] = held_out(work, model, self.trials, truth, decided["code"])
            if (truth != known).any():
                notes.append("Held-out trials may be by the exemplars' people, and so be easier.")

        rules = applicable(self.options.rules, exemplars.classes, self.trials)
        by_stage = "trajectory", "candidate"
        variables: dict[str, Any] = {
            "trajectory": ("trajectory", self.trials.ids),
            "stage": ("trajectory", exemplars.classes[decided["code"]]),
            "distance": (by_stage, decided["distance"]),
            "feasible": (by_stage, decided["feasible"]),
            "margin": ("trajectory", decided["margin"]),
            "unlike": ("trajectory", decided["unlike"]),
        }
        model_variables, model_attrs = model.stored
        variables |= model_variables
        attrs = model_attrs | {
            "rules": f"on {', '.join(rules)}" if rules else "none applied",
            "notes": notes,
            "table": ["trajectory"],
            "id_columns": self.trials.attrs.get("id_columns", []),
        }
        if checks:
            scores = xr.concat(
                checks.values(),
                xr.Variable("check", np.array(list(checks), object)),
                combine_attrs="no_conflicts",
            )
            variables |= {str(name): values for name, values in scores.variables.items()}
            attrs |= scores.attrs
        carried = {
            "true_stage" if name == self.label else name: values
            for name, values in self.trials.variables.items()
        }
        return result_of(variables, attrs, carried)

    def _doubts(self) -> list[str]:
        rules = self.options.rules
        applied = applicable(rules, self.exemplars.classes, self.trials)
        if not applied and rules == "paper" and names.find(LANDING, self.trials.variables):
            return ["The paper's rules are not applied, since the stages are not its 1 to 4."]
        count = self.model.denied if self.model else denied(rules, self.exemplars)
        return [f"{count:,} exemplar(s) have a stage that the rules deny them."] if count else []
