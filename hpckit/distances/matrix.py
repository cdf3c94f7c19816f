"""Compute a distance matrix, in memory or in a result store."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.distances.dtw import Dtw
from hpckit.distances.groups import grouped_mmd, groups_of
from hpckit.distances.inputs import channel_weights
from hpckit.distances.mmd import median_bandwidth, mmd_measure
from hpckit.distances.options import DistanceOptions
from hpckit.distances.scaling import Scaling, Survey
from hpckit.distances.tiles import TilePlan, compute_tiles, missing_tasks, on_disk
from hpckit.distances.tiling import Tiling
from hpckit.engine.engine import Engine
from hpckit.errors import HpckitError
from hpckit.store import capacity, folders
from hpckit.store.matrix_store import Block, MatrixStore
from hpckit.store.trajectories import Trajectories
from hpckit.version import VERSION

_GROUP_TILE_EDGE = 1024
_SMALLER = (
    "Take a sample with hk.select or, if only the nearest neighbors matter, compare a few rows at "
    "a time with the whole set."
)


class Matrix:
    """One request for a matrix. Making it reads no steps, so what cannot fit is refused at once."""

    def __init__(self, sides: Sequence[Trajectories], options: DistanceOptions) -> None:
        self.options = options
        self.groups = groups_of(sides, options.by) if options.by else None
        self.sides = [side.bare() for side in sides]
        labels = [own.labels for own in self.groups] if self.groups else [s.ids for s in sides]
        self.labels = labels[0], labels[-1]
        self.shape = len(labels[0]), len(labels[-1])
        self.size = self.shape[0] * self.shape[1] * np.dtype(options.dtype).itemsize
        self.weights = channel_weights(options.weights, sides[0].channels)
        self.parameters: dict[str, Any] = options.identity() | {
            "channels": list(sides[0].channels),
            "weights": self.weights.tolist() if (self.weights != 1).any() else None,
        }
        self._name = f"A {self.shape[0]:,} x {self.shape[1]:,} matrix"
        if self.groups:
            capacity.require_memory(32 * self.shape[0] * self.shape[1], self._name, _SMALLER)

    def in_memory(self, engine: Engine) -> tuple[np.ndarray, dict[str, Any]]:
        """Return the values and their provenance."""
        capacity.require_memory(self.size, self._name, f"Write it to disk with out=. {_SMALLER}")
        fitted = self._fit(Survey.of(self.sides))
        measure, provenance = self._measure(fitted), self._provenance(fitted)
        if self.groups:
            return grouped_mmd(engine, measure, self.sides, self.groups, None)[0], provenance

        tiling, values = self._tiling(measure, engine), np.empty(self.shape, self.options.dtype)

        def place(tiles: dict[Block, np.ndarray]) -> None:
            nonlocal values
            for block, tile in tiles.items():
                if tile.shape == self.shape:
                    values = tile
                else:
                    values[tiling.slices(block)] = tile

        plan = TilePlan(measure, *_pair(self.sides), tiling)
        compute_tiles(engine, plan, np.ones(len(tiling), bool), place)
        return values, provenance

    def into_store(self, engine: Engine, path: Path, overwrite: bool) -> dict[str, int]:
        """Compute what `path` lacks. Return how many tasks ran, and how many were found done."""
        with folders.locked(path):
            store, measure = self._open_store(engine, path, overwrite)
            tiling = Tiling(self.shape, store.distance.tile_shape, len(self.sides) == 1)
            tasks = missing_tasks(engine, tiling, store.distance)
            computed, reused = int(tasks.sum()), int((~tasks).sum())
            if computed:
                store.mark(complete=False)
                capacity.require_disk(
                    self.size * computed // len(tasks), path, self._name, _SMALLER
                )
                sides = self.sides
                if engine.is_remote:
                    sides = [on_disk(s, store.scratch / f"side-{k}") for k, s in enumerate(sides)]
                if self.groups:
                    values, computed, reused = grouped_mmd(
                        engine, measure, sides, self.groups, store
                    )
                    blocks = [(a, b) for a, b in np.argwhere(~store.distance.present()).tolist()]
                    store.distance.write({block: values[tiling.slices(block)] for block in blocks})
                else:
                    compute_tiles(
                        engine, TilePlan(measure, *_pair(sides), tiling), tasks, store.distance
                    )
                if not store.distance.present().all():
                    raise HpckitError(
                        f"The workers' tiles did not arrive at {path}. Choose an output on a file "
                        "system that they share with this machine."
                    )
            store.mark(complete=True)
        return {"computed": computed, "reused": reused}

    def _open_store(self, engine: Engine, path: Path, overwrite: bool) -> tuple[MatrixStore, Any]:
        folders.require_replaceable(path, folders.MATRIX, overwrite=True)
        resuming = not overwrite and not folders.is_vacant(path)
        if not resuming:
            # Before the old result is given up, and counting the room that it will leave.
            old = sum(file.stat().st_size for file in path.rglob("*"))
            capacity.require_disk(self.size, path, self._name, _SMALLER, freed=old)

        sides = self.sides
        if self.groups:
            grouping = [{"group": own.labels[own.codes]} for own in self.groups]
            sides = [side.replace(variables=own) for side, own in zip(sides, grouping, strict=True)]
        survey = Survey.of(sides, with_digests=True)
        digests = {"row_digest": survey.digests[0], "col_digest": survey.digests[-1]}
        request = self.parameters | digests | {"symmetric": len(sides) == 1}
        if resuming:
            store = MatrixStore.reopen(path, self.labels, request)
            return store, self._measure(store.attrs["fitted"])

        fitted = self._fit(survey)
        measure = self._measure(fitted)
        tile = (
            (min(self.shape[0], _GROUP_TILE_EDGE), min(self.shape[1], _GROUP_TILE_EDGE))
            if self.groups
            else self._tiling(measure, engine).tile
        )
        provenance = self._provenance(fitted) | digests
        store = MatrixStore.create(
            path, self.labels, tile, self.options.dtype, provenance, request=request, fitted=fitted
        )
        return store, measure

    def _fit(self, survey: Survey) -> dict[str, Any]:
        """All that is learnt from the data. A store keeps it, so a resumed run cannot differ."""
        scaling = Scaling.fit(survey, self.parameters["scale"], self.weights)
        sigma = self.options.sigma
        if self.options.metric == "mmd" and sigma is None:
            sigma = median_bandwidth(self.options, scaling, self.sides)
        return {"scaling": dataclasses.asdict(scaling), "sigma": sigma}

    def _measure(self, fitted: dict[str, Any]) -> Any:
        scaling = Scaling(**fitted["scaling"])
        if self.options.metric == "dtw":
            return Dtw(self.options, scaling)
        return mmd_measure(self.options, scaling, fitted["sigma"], self.sides)

    def _provenance(self, fitted: dict[str, Any]) -> dict[str, Any]:
        known = self.parameters | {"sigma": fitted["sigma"], "hpckit_version": VERSION}
        return {name: value for name, value in known.items() if value is not None}

    def _tiling(self, measure: Any, engine: Engine) -> Tiling:
        # BLAS rounds by the shape of a tile, so its tiles must not depend on the workers at hand.
        uses_blas = self.parameters.get("embedding") == "path"
        return Tiling.plan(measure, *_pair(self.sides), 1 if uses_blas else engine.slots)


def _pair(sides: Sequence[Trajectories]) -> tuple[Trajectories, Trajectories | None]:
    return sides[0], sides[1] if len(sides) > 1 else None
