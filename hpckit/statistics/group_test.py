"""Test whether the shape or the duration of movements depends on a variable."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.distances.matrix import Matrix
from hpckit.distances.options import DistanceOptions
from hpckit.engine.cost import Cost
from hpckit.engine.work import Computation, Work
from hpckit.errors import HpckitError, listing
from hpckit.statistics.options import GroupTestOptions
from hpckit.statistics.permutation import Aspect, Permutations, gram_of, pvalues
from hpckit.statistics.relabelling import (
    GroupRelabelling,
    TrendRelabelling,
    centred_within,
    period_effects,
)
from hpckit.store import capacity, folders, names
from hpckit.store.clock import seconds_per_unit
from hpckit.store.design import (
    EACH_TRAJECTORY,
    Units,
    crossed,
    first_of_each,
    groups_of,
    is_quantity,
    occasions_of,
)
from hpckit.store.trajectories import Trajectories, digest_of

if TYPE_CHECKING:
    import xarray as xr

SHAPE, DURATION = "shape", "duration"
LEVEL = 0.05
_MAX_GROUPS = 100
_SECONDS_PER_PRODUCT = 4e-11
_PLAIN_RESEMBLANCE = 2.5
"""In standard errors."""
# Relabellings that tie in exact arithmetic must not be told apart by rounding.
_TIE = {"float64": 1e-10, "float32": 1e-5}


class GroupTest:
    """One request for a test. Making it reads no steps."""

    def __init__(self, side: Trajectories, options: GroupTestOptions) -> None:
        self.options, self.side = options, side
        self.by = names.require(options.by, side.variables, "variable")
        self.groups = groups_of([side], self.by)[0]
        self.is_trend = self._is_trend()
        if len(self.groups.labels) < 2 or (
            len(self.groups.labels) > _MAX_GROUPS and not self.is_trend
        ):
            raise HpckitError(
                f"A test compares 2 to {_MAX_GROUPS} groups, and the {self.by} has "
                f"{len(self.groups.labels):,} different value(s)."
            )
        self.units = Units.of(side, options.unit, tested=self.by)
        self.cells = crossed(self.units.codes, self.groups.codes)
        count = int(self.cells.max()) + 1
        if len(self.units) == 1 or (count == len(self.groups.labels) and not self.is_trend):
            raise HpckitError(
                f"Each {self.by} has only one {self.units.name}, so there is nothing to permute. "
                "To treat every trajectory as independent, use --unit trajectory."
            )
        self._is_pooled = count < len(side)
        if not self._is_pooled:
            self.cells = np.arange(count)
        distance = options.given(DistanceOptions) | {"metric": "mmd"}
        self.matrix = Matrix(
            [side.replace(variables={"cell": self.cells})],
            DistanceOptions.checked(**distance | {"by": "cell" if self._is_pooled else None}),
        )
        self._bytes = 24 * count**2
        capacity.require_memory(self._bytes, "This test", "Take a sample with hk.select.")

    def _is_trend(self) -> bool:
        labels, asked = self.groups.labels, self.options.trend
        if asked and (labels.dtype.kind not in "iuf" or not np.isfinite(labels).all()):
            raise HpckitError(f"A trend needs finite numbers, and the {self.by} has other values.")
        return len(labels) > 2 and (is_quantity(self.by, labels) if asked is None else asked)

    def computation(self) -> Computation:
        def request() -> dict[str, Any]:
            side, units = self.matrix.sides[0], self.units
            labels = {"group": self.groups.labels[self.groups.codes], "unit": units.codes}
            if units.numbered_within or len(units) < len(side):
                labels |= {"id": units.id_codes, "occasion": occasions_of(self.side, self.by)}
            particulars = {
                "trend": self.is_trend,
                "shape alone": not self.options.duration,
                "rate": self.matrix.clock.rate,
            }
            return {
                **self.matrix.parameters,
                **{name: value for name, value in particulars.items() if value},
                "by": self.options.by,
                "unit": units.name,
                "permutations": self.options.permutations,
                "data_digest": digest_of(side.replace(variables=labels)),
            }

        return Computation(folders.COMPARISON, request, self._compute, device=self.options.device)

    def cost(self, slots: int, timed: bool) -> Cost:
        cost, size = self.matrix.cost(slots, timed), self.matrix.shape[0]
        contrasts = 1 if self.is_trend or len(self.groups.labels) == 2 else len(self.groups.labels)
        products = self.options.permutations * size * (size + 300) * contrasts
        return dataclasses.replace(
            cost,
            parallel_seconds=cost.parallel_seconds + products * _SECONDS_PER_PRODUCT,
            process_bytes=cost.process_bytes + self._bytes // 3,
            driver_bytes=cost.driver_bytes + self._bytes,
        )

    def _distances(self, work: Work) -> tuple[np.ndarray, dict[str, Any]]:
        if work.store is None:
            return self.matrix.values(work.engine)[0], self.matrix.provenance(self.matrix.fitted)
        stored, tasks = self.matrix.computation().run(work.engine, work.store.scratch / "members")
        work.tasks.update(tasks)
        return stored.values, {k: v for k, v in stored.attrs.items() if not k.endswith("digest")}

    def _compute(self, work: Work) -> "xr.Dataset":
        import xarray as xr

        distances, provenance = self._distances(work)
        gram, units, cells = gram_of(distances), self.units, self.cells
        lengths = self.matrix.sides[0].lengths
        samples = lengths if self.options.embedding == "states" else np.ones(len(lengths))
        if units.numbered_within and self._ids_are_the_same_people(gram):
            units, merged = units.by_id(), crossed(units.id_codes, self.groups.codes)
            gram = _pooled(gram, np.bincount(cells, samples), merged[first_of_each(cells)])
            cells = merged

        test = self._permutations(gram, units, cells)
        nulls = work.gathered(test, np.ones(len(test)), "Permuting", prefix="scores")
        observed = test.observed()
        size = np.square(test.relabelling.contrasts).sum() / len(gram)
        ties = {n: _TIE[self.options.dtype] * size * a.total for n, a in test.aspects.items()}
        pvalue, by_aspect = pvalues(observed, nulls, ties)
        statistic = math.sqrt(max(observed[SHAPE], 0))
        if not self.is_trend:
            groups = self.groups.codes[first_of_each(cells)]
            statistic = _mmd(gram, np.bincount(cells, samples), groups)
        to_mmd = (
            statistic**2 / observed[SHAPE]
            if observed[SHAPE] > ties[SHAPE]
            else 2 / len(gram) / size
        )

        codes, trajectories = self.groups.codes, np.bincount(self.groups.codes)
        durations = (lengths - 1) * self.matrix.clock.period(0)
        differing = [name for name, value in by_aspect.items() if value <= LEVEL]
        notes = provenance.get("notes", [])
        least = np.mean(nulls[SHAPE] >= nulls[SHAPE].max() - ties[SHAPE])
        if test.count >= 99 and least > LEVEL and np.ptp(nulls[SHAPE]) > ties[SHAPE]:
            notes = [*notes, f"With only {len(units)} units, p cannot be much below {least:.2g}."]
        return xr.Dataset(
            {
                "statistic": statistic,
                "pvalue": pvalue,
                "shape_pvalue": by_aspect[SHAPE],
                "duration_pvalue": by_aspect.get(
                    DURATION, 1.0 if self.options.duration else np.nan
                ),
                "null": ("permutation", np.sqrt(np.maximum(nulls[SHAPE], 0) * to_mmd)),
                "trajectories": ("group", trajectories),
                "units": ("group", np.bincount(codes[first_of_each(cells)])),
                "duration": (
                    "group",
                    np.bincount(codes, durations) / trajectories,
                    {"units": "s" if seconds_per_unit(self.side) else "steps"},
                ),
            },
            {"group": self.groups.labels},
            provenance
            | {"by": self.by, "unit": units.name, "permutations": test.count}
            | {"tested": "trend" if self.is_trend else "groups"}
            | {
                "differs": " and ".join(differing) or "nothing",
                "permuted": self._scheme(test, units),
            }
            | {"notes": notes, "table": ["group"]},
        )

    def _ids_are_the_same_people(self, gram: np.ndarray) -> bool:
        """Whether units that share an id across groups move far more alike than chance allows."""
        firsts = first_of_each(self.units.codes)
        populations = crossed(*(self.side.variables[n][firsts] for n in self.units.numbered_within))
        gram = _pooled(gram, np.ones(len(gram)), self.units.codes[first_of_each(self.cells)])
        gram = centred_within(centred_within(gram, populations).T, populations)
        apart, ids = populations[:, None] < populations, self.units.id_codes[firsts]
        twins = gram[apart & (ids[:, None] == ids)]
        error = np.sqrt(len(twins) * np.mean(gram[apart] ** 2))
        return bool(twins.sum() > _PLAIN_RESEMBLANCE * error)

    def _permutations(self, gram: np.ndarray, units: Units, cells: np.ndarray) -> Permutations:
        firsts, trials, periods = first_of_each(cells), np.bincount(cells), None
        cell_units, groups = units.codes[firsts], self.groups.codes[firsts]
        relabelling: GroupRelabelling | TrendRelabelling
        if self.is_trend:
            relabelling = TrendRelabelling.of(cell_units, self.groups.labels[groups].astype(float))
        else:
            relabelling = GroupRelabelling.of(cell_units, groups)
            if relabelling.strata.any():
                occasions = occasions_of(self.side, self.by)
                periods = period_effects(relabelling, cells, units.codes, occasions)
        matrices, lengths = {SHAPE: gram}, self.matrix.sides[0].lengths
        if self.options.duration and np.ptp(lengths):
            # In logarithms, since speeds differ by factors, and a few trials take very long.
            logarithms = np.bincount(cells, np.log(lengths)) / trials
            if np.ptp(logarithms) > 1e-12:
                matrices[DURATION] = logarithms - logarithms.mean()
        uneven = bool(np.ptp(trials))
        aspects = {n: Aspect.of(m, relabelling, periods, uneven) for n, m in matrices.items()}
        seed, count = self.options.seed, self.options.permutations
        return Permutations(relabelling, aspects, periods, seed, count)

    def _scheme(self, test: Permutations, units: Units) -> str:
        """What was permuted, in words."""
        varies, unit = units.varies(self.groups.codes), units.name
        if not varies.any():
            text = f"each {unit}" + (" as a whole" if len(units) < len(self.side) else "")
        elif self.is_trend:
            text = f"the direction of each {unit}'s trend, and their mean {self.by}"
        elif varies.all():
            text = f"each {self.by} as a whole, within each {unit}"
        else:
            ids = self.side.variables[unit][first_of_each(units.codes)][varies]
            text = (
                f"each {self.by} as a whole, within each {unit} that has several "
                f"({listing(ids, 4)}), and the others as wholes"
            )
        if units.numbered_within and unit != EACH_TRAJECTORY:
            text += f", as numbered anew in each {' and '.join(units.numbered_within)}"
        return text + (", allowing for the period" if test.periods is not None else "")


def _pooled(gram: np.ndarray, weights: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The inner products of the weighted means of the points that share a code."""
    order = np.argsort(codes, kind="stable")
    starts, shares = first_of_each(codes[order]), weights / np.bincount(codes, weights)[codes]
    for _ in range(2):
        gram = np.add.reduceat(gram[order] * shares[order, None], starts).T
    return gram


def _mmd(gram: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> float:
    """The root of the mean MMD² over pairs of groups, weighted by the product of their sizes."""
    sizes = np.bincount(groups, weights)
    members = (groups == np.arange(len(sizes))[:, None]) * weights / sizes[:, None]
    products, pairs = members @ gram @ members.T, np.tril(np.outer(sizes, sizes), -1)
    squares = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    return math.sqrt(max(np.average(squares, weights=pairs), 0))
