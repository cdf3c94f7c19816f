"""A request for a distance matrix under any metric."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hpckit.distances.cost import cost_of
from hpckit.distances.groups import GROUP_SLOTS, pooled_matrix
from hpckit.distances.inputs import channel_weights
from hpckit.distances.measure import Measure
from hpckit.distances.options import DistanceOptions
from hpckit.distances.scaling import Scaling, Survey
from hpckit.distances.stored import MatrixComputation
from hpckit.distances.tiles import TilePlan, compute_tiles
from hpckit.distances.tiling import SMALLER, Tiling, as_pair
from hpckit.engine.cost import Cost
from hpckit.engine.engine import Engine
from hpckit.errors import HpckitError
from hpckit.store import capacity
from hpckit.store.channel_kinds import Kinds, kinds_of
from hpckit.store.clock import CommonClock
from hpckit.store.design import groups_of
from hpckit.store.matrix_store import Block
from hpckit.store.rotations import Rotations
from hpckit.store.trajectories import SIMULATED, Trajectories
from hpckit.version import VERSION


class Matrix:
    """One request for a matrix. Making it reads no steps, so what cannot fit is refused at once."""

    def __init__(
        self,
        recorded: Sequence[Trajectories],
        options: DistanceOptions,
        rate: float | None = None,
        rotations: Rotations | None = None,
    ) -> None:
        """`rate` and `rotations` are those of another set that these must be comparable with."""
        self.recorded, self.options = list(recorded), options
        self.metric = options.chosen_metric()
        self._rate, self._rotations = rate, rotations
        self.groups = groups_of(recorded, options.by) if options.by else None
        self.notes = [SIMULATED] if any(side.is_simulated for side in recorded) else None
        labels = [g.labels for g in self.groups] if self.groups else [s.ids for s in recorded]
        self.labels = labels[0], labels[-1]
        self.shape = len(labels[0]), len(labels[-1])
        self.size = self.shape[0] * self.shape[1] * np.dtype(options.dtype).itemsize
        self.weights = channel_weights(options.weights, recorded[0].channels)
        self.parameters: dict[str, Any] = options.identity(self.metric) | {
            "channels": list(recorded[0].channels),
            "weights": self.weights.tolist() if (self.weights != 1).any() else None,
        }
        self.name = f"A {self.shape[0]:,} x {self.shape[1]:,} matrix"
        if self.groups:
            capacity.require_memory(32 * self.shape[0] * self.shape[1], self.name, SMALLER)

    @functools.cached_property
    def clock(self) -> CommonClock:
        return CommonClock(self.recorded, self._rate)

    @functools.cached_property
    def _kinds(self) -> Kinds | None:
        return kinds_of(self.recorded) if self._rotations is None else None

    @functools.cached_property
    def rotations(self) -> Rotations:
        is_centred = self.parameters["scale"] == "trajectory"
        return self._rotations or Rotations.fit(self.recorded, self._kinds, is_centred)

    @functools.cached_property
    def sides(self) -> list[Trajectories]:
        """The sets as they are compared: on one clock, and with rotations made continuous."""
        return [self.rotations.apply(side).bare() for side in self.clock.apply(self._kinds)]

    @functools.cached_property
    def fitted(self) -> dict[str, Any]:
        return self.fit(Survey.of(self.sides))

    def at_rate(self, rate: float | None) -> "Matrix":
        return Matrix(self.recorded, self.options, rate)

    def computation(self, extend: bool = False) -> MatrixComputation:
        """With `extend`, a stored matrix gains the trajectories that were appended since."""
        if extend and self.groups:
            raise HpckitError(
                "A matrix of groups cannot be extended: new members change old values."
            )
        return MatrixComputation(self, extend, self.options.device)

    def cost(self, slots: int, timed: bool) -> Cost:
        return cost_of(self, slots, timed)

    def values(self, engine: Engine) -> tuple[np.ndarray, dict[str, int]]:
        """Compute the matrix in memory. Also return how many tasks that took."""
        capacity.require_memory(self.size, self.name, f"Write it to disk with out=. {SMALLER}")
        measure = self.measure(self.fitted)
        if self.groups:
            return pooled_matrix(engine, measure, self.sides, self.groups, None)

        tiling = self.tiling(measure, engine.slots)
        values = np.empty(self.shape, self.options.dtype)

        def place(tiles: dict[Block, np.ndarray]) -> None:
            nonlocal values
            for block, tile in tiles.items():
                if tile.shape == self.shape:
                    values = tile
                else:
                    values[tiling.slices(block)] = tile

        plan = TilePlan(measure, *as_pair(self.sides), tiling)
        compute_tiles(engine, plan, np.ones(len(tiling), bool), place)
        return values, {"computed": len(tiling), "reused": 0}

    def fit(self, survey: Survey, roughly: bool = False) -> dict[str, Any]:
        """All that is learnt from the data. A store keeps it, so a resumed run cannot differ."""
        channels, metric = self.recorded[0].channels, self.metric
        survey = survey.pooled(self.rotations, channels)
        weights = self.rotations.weights(self.weights, channels)
        scale, dtype = self.parameters["scale"], self.options.dtype
        scaling = Scaling.fit(survey, scale, weights, dtype, metric.ignores_shifts)
        chosen = (metric.guess if roughly else metric.fit)(scaling, self.sides)
        return {"scaling": dict(vars(scaling)), **chosen}

    def _chosen_options(self, fitted: dict[str, Any]) -> dict[str, Any]:
        """The metric's options that were chosen from the data."""
        return {
            k: fitted[k] for k, given in vars(self.metric).items() if fitted.get(k, given) != given
        }

    def depends_on_data(self, fitted: dict[str, Any]) -> bool:
        """Whether another set of trajectories would have been `fitted` differently."""
        return self.parameters["scale"] == "zscore" or bool(self._chosen_options(fitted))

    def measure(self, fitted: dict[str, Any]) -> Measure:
        metric = self.metric.model_copy(update=self._chosen_options(fitted))
        scaling = Scaling(**fitted["scaling"])
        return metric.measure(scaling, self.options.dtype, self.options.device, self.sides)

    def conventions(self) -> dict[str, Any]:
        """What was done to make the recordings comparable. Each is None where nothing was."""
        return {
            "rate": self.clock.rate if self.clock.resampled else None,
            "resampled": self.clock.resampled or None,
            "rotations": self.rotations.described() or None,
        }

    def provenance(self, fitted: dict[str, Any]) -> dict[str, Any]:
        known = self.parameters | self._chosen_options(fitted) | self.conventions()
        known |= {"hpckit_version": VERSION, "notes": self.notes}
        return {name: value for name, value in known.items() if value is not None}

    def tiling(self, measure: Measure, slots: int) -> Tiling:
        """The tiles of trajectories, which with `by` are pooled into groups."""
        if self.groups:
            return Tiling.plan(measure, *as_pair(self.sides), GROUP_SLOTS)
        return Tiling.plan(measure, *as_pair(self.sides), 1 if measure.rounds_by_tile else slots)
