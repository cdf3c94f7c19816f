"""A permutation test of whether groups of trajectories differ, with MMD as its statistic.

Kernel means are averages, so the MMD between any two groups follows from the MMD between their
members. That matrix is computed once, and the permutations are then one matrix product.
"""

import dataclasses
import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.distances.cost import cost_of
from hpckit.distances.groups import groups_of, units_of
from hpckit.distances.matrix import Matrix
from hpckit.distances.options import DistanceOptions, GroupTestOptions
from hpckit.distances.stored import into_store
from hpckit.engine.cost import Cost
from hpckit.engine.work import Computation, Work
from hpckit.errors import HpckitError, listing
from hpckit.store import capacity, folders
from hpckit.store.matrix_store import open_matrix
from hpckit.store.result_store import Arrays
from hpckit.store.trajectories import Trajectories, digest_of

if TYPE_CHECKING:
    import xarray as xr

_VALUES_PER_TASK = 1 << 21
_MAX_GROUPS = 100
_SECONDS_PER_PRODUCT = 4e-11
# Relabellings that tie in exact arithmetic must not be told apart by rounding.
_TIE = {"float64": 1e-10, "float32": 1e-5}


@dataclasses.dataclass(frozen=True)
class _Permutations:
    """Members are sorted by unit. Units that lie in one group come first, and swap groups whole.

    In each of the others, the members swap among themselves.
    """

    gram: np.ndarray
    """Inner products of the members' kernel means about the overall mean, times their weights."""
    weights: np.ndarray
    codes: np.ndarray
    starts: np.ndarray
    """Where each unit starts, and where the last ends."""
    whole: int
    seed: int
    count: int

    @property
    def per_task(self) -> int:
        return max(64, _VALUES_PER_TASK // len(self.codes))

    def __call__(self, index: int) -> Arrays:
        random = np.random.default_rng([self.seed, index])
        codes = np.tile(self.codes, (min(self.per_task, self.count - index * self.per_task), 1))
        firsts, sizes = self.starts[: self.whole], np.diff(self.starts[: self.whole + 1])
        swapped = random.permuted(codes.take(firsts, axis=1), axis=1)
        codes[:, : sizes.sum()] = (
            swapped if sizes.sum() == self.whole else swapped.repeat(sizes, axis=1)
        )
        for start, stop in itertools.pairwise(self.starts[self.whole :]):
            random.permuted(codes[:, start:stop], axis=1, out=codes[:, start:stop])
        return {"squares": self.squares(codes)}

    def squares(self, codes: np.ndarray) -> np.ndarray:
        """For each row of group codes, the mean MMD² over pairs of groups, weighted by size."""
        spread, concentration, rest = np.zeros(len(codes)), np.zeros(len(codes)), 0.0
        for group in range(self.codes.max() + 1):
            members = (codes == group).astype(np.float64)
            # The Gram matrix's rows sum to zero, which gives the last group's product for free.
            product = members @ self.gram if group < self.codes.max() else rest
            share, rest = members @ self.weights, rest - product
            spread += np.vecdot(members, product) / share
            concentration += share**2
        return np.maximum(spread, 0) / ((1 - concentration) / 2)


class GroupTest:
    """One request for a test. Making it reads no steps."""

    def __init__(self, side: Trajectories, options: GroupTestOptions) -> None:
        self.options, self.groups = options, groups_of([side], options.by)[0]
        if not 2 <= len(self.groups.labels) <= _MAX_GROUPS:
            raise HpckitError(
                f"A test compares 2 to {_MAX_GROUPS} groups, and the {options.by} has "
                f"{len(self.groups.labels):,} different value(s)."
            )
        self.unit, self.units = units_of(side, options.unit)
        pairs = np.unique(self.units.codes * _MAX_GROUPS + self.groups.codes)
        self.varies = np.bincount(pairs // _MAX_GROUPS) > 1
        self.within = bool(self.varies.any())
        if not self.within and len(self.units.labels) == len(self.groups.labels):
            raise HpckitError(
                f"Each {options.by} has only one {self.unit}, so there is nothing to permute. To "
                "treat every trajectory as independent, use --unit trajectory."
            )
        self.pooled = not self.within and len(self.units.labels) < len(side)
        own = options.given(DistanceOptions) | {"metric": "mmd"}
        self.matrix = Matrix(
            [side.replace(variables={"unit": self.units.codes})],
            DistanceOptions.checked(**own | {"by": "unit" if self.pooled else None}),
        )
        self._bytes = 24 * self.matrix.shape[0] ** 2
        capacity.require_memory(self._bytes, "This test", "Take a sample with hk.select.")
        self.parameters: dict[str, Any] = self.matrix.parameters | {
            "by": options.by,
            "unit": self.unit,
            "permutations": options.permutations,
        }

    def computation(self) -> Computation:
        def request() -> dict[str, Any]:
            design = {"group": self.groups.labels[self.groups.codes], "unit": self.units.codes}
            digest = digest_of(self.matrix.sides[0].replace(variables=design))
            return self.parameters | {"data_digest": digest}

        return Computation(folders.COMPARISON, request, self._compute, device=self.options.device)

    def cost(self, slots: int, timed: bool) -> Cost:
        cost, size = cost_of(self.matrix, slots, timed), self.matrix.shape[0]
        products = self.options.permutations * size * (size + 300) * (len(self.groups.labels) - 1)
        return dataclasses.replace(
            cost,
            parallel_seconds=cost.parallel_seconds + products * _SECONDS_PER_PRODUCT,
            process_bytes=cost.process_bytes + self._bytes // 3,
            driver_bytes=cost.driver_bytes + self._bytes,
        )

    def _distances(self, work: Work) -> tuple[np.ndarray, dict[str, Any]]:
        if work.store is None:
            return self.matrix.in_memory(work.engine)
        work.tasks.update(into_store(self.matrix, work.engine, work.store.scratch / "members"))
        stored = open_matrix(work.store.scratch / "members")
        return stored.values, {k: v for k, v in stored.attrs.items() if not k.endswith("digest")}

    def _compute(self, work: Work) -> "xr.Dataset":
        import xarray as xr

        distances, provenance = self._distances(work)
        test = self._permutations(distances)
        observed, costs = (
            test.squares(test.codes[None])[0],
            np.ones(-(-test.count // test.per_task)),
        )
        null = work.gathered(test, costs, "Permuting")["squares"]
        scale = np.sum(test.gram.diagonal() / test.weights)
        as_large = np.count_nonzero(null >= observed - _TIE[self.options.dtype] * scale)
        members = np.unique(np.column_stack([self.groups.codes, self.units.codes]), axis=0)
        return xr.Dataset(
            {
                "statistic": math.sqrt(observed),
                "pvalue": (as_large + 1) / (test.count + 1),
                "null": ("permutation", np.sqrt(null)),
                "trajectories": ("group", np.bincount(self.groups.codes)),
                "units": ("group", np.bincount(members[:, 0])),
            },
            {"group": self.groups.labels},
            provenance
            | {name: self.parameters[name] for name in ("by", "unit", "permutations")}
            | {"permuted": self._scheme(), "table": ["group"]},
        )

    def _scheme(self) -> str:
        if not self.within:
            return f"each {self.unit}" + " as a whole" * self.pooled
        if self.varies.all():
            return f"trajectories within each {self.unit}"
        return (
            f"trajectories within each {self.unit} that is in several groups "
            f"({listing(self.units.labels[self.varies], 4)}), and the others as wholes"
        )

    def _permutations(self, distances: np.ndarray) -> _Permutations:
        side, codes, units = self.matrix.sides[0], self.groups.codes, self.units.codes
        weights = side.lengths if self.options.embedding == "states" else np.ones(len(side))
        starts = np.arange(len(distances) + 1)
        if self.pooled:
            weights = np.bincount(units, weights)
            codes = codes[np.unique(units, return_index=True)[1]]
        elif self.within:
            order = np.lexsort([units, self.varies[units]])
            distances, weights, codes = (
                distances[np.ix_(order, order)],
                weights[order],
                codes[order],
            )
            starts = np.flatnonzero(np.diff(units[order], prepend=-1, append=-1))

        weights, gram = weights / weights.sum(), np.square(distances, dtype=np.float64)
        means = gram @ weights
        gram -= means
        gram -= (means - means @ weights)[:, None]
        gram *= weights
        gram *= -weights[:, None] / 2
        count, seed = self.options.permutations, self.options.seed
        return _Permutations(
            gram, weights, codes.astype(np.int8), starts, int((~self.varies).sum()), seed, count
        )
