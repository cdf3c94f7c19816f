"""The relabellings that a design allows if the tested variable has no effect.

They act on cells. A cell is all the trials of one unit at one value of the variable, since those
share the person and the day, and were sampled together.
"""

import dataclasses
from collections.abc import Iterator
from typing import Self

import numpy as np

from hpckit.store.design import crossed, first_of_each


def centred_within(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Subtract from each row of (cell, column) the mean of its stratum."""
    sums = np.zeros((strata.max() + 1, values.shape[1]))
    np.add.at(sums, strata, values)
    return values - (sums / np.maximum(np.bincount(strata), 1)[:, None])[strata]


@dataclasses.dataclass(frozen=True)
class GroupRelabelling:
    """A unit's cells swap groups among themselves. Units with one cell swap with each other."""

    strata: np.ndarray
    """For each cell, 0 if it is its unit's only one, and otherwise a number for its unit."""
    contrasts: np.ndarray
    """(contrast, cell). Each sums to zero in each stratum, and so does after any swap."""

    @classmethod
    def of(cls, units: np.ndarray, groups: np.ndarray) -> Self:
        """From each cell's unit and group."""
        strata = np.where(np.bincount(units)[units] > 1, units + 1, 0)
        sizes = np.bincount(groups)
        members = (groups[:, None] == np.arange(len(sizes))) / np.sqrt(sizes)
        contrasts = centred_within(members, strata).T
        if len(sizes) == 2:  # The second is a multiple of the first.
            contrasts = contrasts[:1] * np.sqrt(1 + sizes[0] / sizes[1])
        return cls(strata, np.ascontiguousarray(contrasts))

    def drawn(self, random: np.random.Generator, count: int) -> Iterator[np.ndarray]:
        """Each contrast under the same `count` random relabellings, as (relabelling, cell)."""
        cells, sizes = np.argsort(self.strata, kind="stable"), np.bincount(self.strata)
        blocks = [cells[sizes[self.strata[cells]] == size] for size in np.unique(sizes[sizes > 0])]
        swapped = []
        for block in blocks:
            by_stratum = block.reshape(-1, sizes[self.strata[block[0]]])
            copies = np.tile(by_stratum, (count, 1))
            swapped.append(random.permuted(copies, axis=1, out=copies).reshape(count, -1))
        sources = swapped[0] if len(swapped) == 1 else np.hstack(swapped)
        if (np.diff(order := np.concatenate(blocks)) < 0).any():
            sources = sources.take(np.argsort(order), axis=1)
        return (contrast.take(sources) for contrast in self.contrasts)


@dataclasses.dataclass(frozen=True)
class TrendRelabelling:
    """Units swap their mean values, and each unit's values are mirrored about its mean at random.

    Mirroring keeps a unit's trials in their order, so a drift that is one person's own is no trend.
    """

    units: np.ndarray
    """Each cell's unit."""
    between: np.ndarray
    """Each unit's mean value, less the mean of those."""
    within: np.ndarray
    """Each cell's value, less its unit's mean."""

    @classmethod
    def of(cls, units: np.ndarray, values: np.ndarray) -> Self:
        """Values are scaled to a standard deviation of 1, with all units weighing the same."""
        sizes = np.bincount(units)
        means = np.bincount(units, values) / sizes
        between, within = means - means.mean(), values - means[units]
        spread = np.sqrt(np.average((between[units] + within) ** 2, weights=1 / sizes[units]))
        return cls(units, between / spread, within / spread)

    @property
    def strata(self) -> np.ndarray:
        return self.units + 1 if self.within.any() else np.zeros_like(self.units)

    @property
    def contrasts(self) -> np.ndarray:
        return self._contrast(self.between[None], np.ones((1, len(self.between))))

    def drawn(self, random: np.random.Generator, count: int) -> Iterator[np.ndarray]:
        between = random.permuted(np.tile(self.between, (count, 1)), axis=1)
        yield self._contrast(between, random.choice([-1.0, 1.0], between.shape))

    def _contrast(self, between: np.ndarray, signs: np.ndarray) -> np.ndarray:
        weights = 1 / (len(self.between) * np.bincount(self.units)[self.units])
        return (between[:, self.units] + signs[:, self.units] * self.within) * weights


def period_effects(
    relabelling: GroupRelabelling, cells: np.ndarray, units: np.ndarray, occasions: np.ndarray
) -> np.ndarray | None:
    """In a crossover, an orthonormal basis (cell, effect) of what differs from period to period.

    The last three arguments are codes for each trajectory. None is returned if the periods do not
    differ between a unit's cells, or cannot be told from the groups, as in "before and after".
    """
    visits = crossed(units, occasions)
    firsts = first_of_each(visits)
    if occasions.max() >= np.bincount(units[firsts]).max():
        # People came on different days, so a period is a person's first, second or later visit.
        occasions = visits - first_of_each(units[firsts])[units]
    if not 0 < occasions.max() < len(relabelling.strata) // 2:
        return None
    shares = np.zeros((len(relabelling.strata), occasions.max() + 1))
    np.add.at(shares, (cells, occasions), 1 / np.bincount(cells)[cells])
    basis, sizes, _ = np.linalg.svd(centred_within(shares, relabelling.strata), full_matrices=False)
    basis, contrasts = basis[:, sizes > 1e-8], relabelling.contrasts
    remaining = contrasts - contrasts @ basis @ basis.T
    ranks = [np.linalg.matrix_rank(matrix, tol=1e-8) for matrix in (contrasts, remaining)]
    return basis if basis.size and ranks[0] == ranks[1] else None
