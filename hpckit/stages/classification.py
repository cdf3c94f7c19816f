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
from hpckit.store.result_store import Arrays, with_variables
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


def per_trial(model: Model, trials: Trajectories, decided: Arrays) -> "xr.Dataset":
    import xarray as xr

    classes, table = model.exemplars.classes, ("trajectory", "candidate")
    rules = applicable(model.options.rules, classes, trials)
    return xr.Dataset(
        {
            "stage": ("trajectory", classes[decided["code"]]),
            "distance": (table, decided["distance"]),
            "feasible": (table, decided["feasible"]),
            "margin": ("trajectory", decided["margin"]),
            "unlike": ("trajectory", decided["unlike"]),
        },
        {"trajectory": trials.ids, "candidate": classes},
        model.described() | {"rules": f"on {', '.join(rules)}" if rules else "none applied"},
    )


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
    """One request to classify into a store.

    Args:
        settings: Those of a classifier that is already fitted.
        label: The variable of `trials` that holds true stages, if there is one.
    """

    trials: Trajectories
    exemplars: Exemplars
    options: ClassifierOptions
    settings: Settings | None = None
    label: str | None = None
    validation: CrossValidation | None = None

    def computation(self) -> Computation:
        def request() -> dict[str, Any]:
            checks = self.validation and [self.validation.unit, self.validation.folds]
            return self.options.model_dump(mode="json") | {
                "label": self.label,
                "exemplars_digest": [self.exemplars.digest(), self.settings],
                "cross-validation": checks,
                "data_digest": digest_of(self.exemplars.matched(self.trials)),
            }

        return Computation(folders.STAGES, request, self._compute)

    def _stand_in(self) -> Model:
        """A model whose settings cost nothing to choose, and are the dearest to use."""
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

        exemplars, checks = self.exemplars, {}
        notes = [SIMULATED] * self.trials.is_simulated + self._doubts()
        known = truth = np.full(len(self.trials), UNKNOWN)
        if self.label:
            known = codes_of(self.trials.variables[self.label], exemplars.classes)
            truth = exemplars.unseen(self.trials, known)
        settings = work.settled("rule", lambda: self.settings or settle(exemplars, self.options))
        model = Model(exemplars, self.options, settings)
        decided = decisions(work, model, self.trials)
        if self.validation and self.validation.obstacle:
            notes.append(f"No cross-validation. {self.validation.obstacle}")
        elif self.validation:
            checks[CROSS_VALIDATION] = self.validation.run(work)
        if (truth != UNKNOWN).any():
            checks[HELD_OUT] = held_out(work, model, self.trials, truth, decided["code"])
            if (truth != known).any():
                notes.append("Held-out trials may be by the exemplars' people, and so be easier.")

        parts = [per_trial(model, self.trials, decided), model.to_dataset()]
        if checks:
            names_of_checks = xr.Variable("check", np.array(list(checks), object))
            parts.append(xr.concat(checks.values(), names_of_checks))
        result = xr.merge(parts, compat="equals", join="exact", combine_attrs="no_conflicts")
        variables = {
            "true_stage" if n == self.label else n: v for n, v in self.trials.variables.items()
        }
        result = with_variables(result, variables)
        return result.assign_attrs(
            notes=notes, table=["trajectory"], id_columns=self.trials.attrs.get("id_columns", [])
        )

    def _doubts(self) -> list[str]:
        rules = self.options.rules
        applied = applicable(rules, self.exemplars.classes, self.trials)
        if not applied and rules == "paper" and names.find(LANDING, self.trials.variables):
            return ["The paper's rules are not applied, since the stages are not its 1 to 4."]
        count = denied(rules, self.exemplars)
        return [f"{count:,} exemplar(s) have a stage that the rules deny them."] * bool(count)
