"""A matrix as a resumable result, whose workers write their tiles straight into its store."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.distances.groups import pooled_matrix
from hpckit.distances.scaling import Survey
from hpckit.distances.tiles import ExtendingPlan, TilePlan, compute_tiles, missing_tasks
from hpckit.distances.tiling import SMALLER, Tiling, as_pair
from hpckit.engine.engine import Engine
from hpckit.engine.work import Attrs, Output, Resumable
from hpckit.errors import HpckitError
from hpckit.store import capacity, folders
from hpckit.store.arrays import StoredArray
from hpckit.store.clock import CommonClock
from hpckit.store.matrix_store import DISTANCE, MatrixStore, open_matrix
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import on_disk

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.distances.matrix import Matrix

_GROUP_TILE_EDGE = 1024
_DIGESTS = "row_digest", "col_digest"


@dataclasses.dataclass(frozen=True)
class MatrixComputation(Resumable["xr.DataArray"]):
    matrix: "Matrix"
    extend: bool
    device: str
    kind: str = folders.MATRIX

    def in_memory(self, engine: Engine) -> tuple["xr.DataArray", dict[str, int]]:
        import xarray as xr

        if self.extend:
            raise HpckitError("To extend a matrix, name its store with out=.")
        values, tasks = self.matrix.values(engine)
        labels = dict(zip(("row", "col"), self.matrix.labels, strict=True))
        provenance = self.matrix.provenance(self.matrix.fitted)
        return xr.DataArray(values, labels, ("row", "col"), DISTANCE, provenance), tasks

    def output(self, engine: Engine, path: Path, earlier: Attrs | None) -> Output["xr.DataArray"]:
        return _StoredMatrix(self.matrix, engine, path, earlier, self.extend)


class _StoredMatrix(Output["xr.DataArray"]):
    _store: MatrixStore

    def __init__(
        self, matrix: "Matrix", engine: Engine, path: Path, earlier: Attrs | None, extend: bool
    ) -> None:
        self._engine, self._path, self._earlier = engine, path, earlier
        self._earlier_shape = matrix.shape
        if earlier is None:
            # Before any step is read, and counting the room that a replaced result will leave.
            freed = capacity.size_of(path)
            capacity.require_disk(matrix.size, path, matrix.name, SMALLER, freed=freed)
        elif extend:
            stored = StoredArray(path / DISTANCE).zarr
            self._earlier_shape = stored.shape[0], stored.shape[1]
            # New trajectories must not change the rate at which the old ones were compared.
            rate: Any = stored.attrs.get("rate")
            matrix = matrix.at_rate(rate or CommonClock(self._earlier_rows(matrix.recorded)).rate)
        self._matrix, self._is_growing = matrix, self._earlier_shape != matrix.shape
        self.request, self._survey = _request(matrix, matrix.sides)
        if earlier and extend:
            self.request["fitted_on"] = earlier["request"].get("fitted_on")
        self.free = _DIGESTS if self._is_growing else ()

    def _earlier_rows(self, sides: list[Trajectories]) -> list[Trajectories]:
        sizes = zip(sides, self._earlier_shape, strict=False)
        return [side.take(slice(size)) for side, size in sizes]

    def check(self, earlier: Attrs) -> bool:
        if self._is_growing:
            self._require_only_appended(earlier["request"])
            return False
        self._open(MatrixStore.reopen(self._path, self._matrix.labels))
        return not self._missing.any()

    def _require_only_appended(self, before: Attrs) -> None:
        matrix, (rows, columns) = self._matrix, self._earlier_shape
        now = _request(matrix, self._earlier_rows(matrix.sides))[0]
        if all(before[key] == now[key] for key in _DIGESTS):
            return
        if any(part.centre is None for part in matrix.rotations.parts):
            raise HpckitError(
                f"{self._path} cannot be extended: its trajectories have changed, or the new ones "
                "spread the rotations over more than half a turn, which changes every distance. To "
                "start again, use --overwrite."
            )
        raise HpckitError(
            f"{self._path} cannot be extended: its {rows:,} x {columns:,} trajectories are not the "
            "first ones of this data, unchanged. Keep their order by importing with --append "
            "(`append: true` in a job). To start again, delete the matrix."
        )

    def _open(self, store: MatrixStore) -> None:
        is_symmetric = len(self._matrix.sides) == 1
        self._store = store
        self._tiling = Tiling(self._matrix.shape, store.distance.tile_shape, is_symmetric)
        self._missing = missing_tasks(self._engine, self._tiling, store.distance)
        self.tasks = {"computed": int(self._missing.sum()), "reused": int((~self._missing).sum())}

    def _create(self, fitted: Attrs) -> MatrixStore:
        matrix, request = self._matrix, self.request
        if matrix.groups:
            tile = min(matrix.shape[0], _GROUP_TILE_EDGE), min(matrix.shape[1], _GROUP_TILE_EDGE)
        else:
            tile = matrix.tiling(matrix.measure(fitted), self._engine.slots).tile
        origins = {key: request[key] for key in (*_DIGESTS, "fitted_on") if request.get(key)}
        return MatrixStore.create(
            self._path,
            matrix.labels,
            tile,
            matrix.options.dtype,
            matrix.provenance(fitted) | origins,
            keep_earlier=self._is_growing,
            request=request,
            fitted=fitted,
        )

    def compute_missing(self) -> None:
        matrix, engine = self._matrix, self._engine
        if self._earlier is None:
            self._open(self._create(matrix.fit(self._survey)))
        elif self._is_growing:
            capacity.require_disk(matrix.size, self._path, matrix.name, SMALLER)
            if matrix.depends_on_data(self._earlier["fitted"]):
                self.request["fitted_on"] = self.request["fitted_on"] or list(self._earlier_shape)
            self._open(self._create(self._earlier["fitted"]))

        store, tiling = self._store, self._tiling
        store.mark(complete=False)
        missing_bytes = matrix.size * self.tasks["computed"] // len(tiling)
        capacity.require_disk(missing_bytes, self._path, matrix.name, SMALLER)
        sides, measure = matrix.sides, matrix.measure(store.attrs["fitted"])
        if engine.is_remote:
            sides = [on_disk(side, store.scratch / f"side-{k}") for k, side in enumerate(sides)]
        if matrix.groups:
            values, self.tasks = pooled_matrix(engine, measure, sides, matrix.groups, store)
            blocks = [(i, j) for i, j in np.argwhere(~store.distance.present()).tolist()]
            store.distance.write({block: values[tiling.slices(block)] for block in blocks})
        else:
            plan = TilePlan(measure, *as_pair(sides), tiling)
            if store.earlier:
                plan = ExtendingPlan(measure, *as_pair(sides), tiling, store.earlier)
            compute_tiles(engine, plan, self._missing, store.distance)

    def mark_complete(self) -> None:
        self._store.mark(complete=True)

    def result(self) -> "xr.DataArray":
        return open_matrix(self._path)


def _request(matrix: "Matrix", sides: list[Trajectories]) -> tuple[Attrs, Survey]:
    """The identity of a result: its options, and digests of all that its values depend on."""
    if matrix.groups:
        sides = [
            side.replace(variables={"group": groups.labels[groups.codes]})
            for side, groups in zip(sides, matrix.groups, strict=True)
        ]
    survey = Survey.of(sides, with_digests=True)
    digests = {"row_digest": survey.digests[0], "col_digest": survey.digests[-1]}
    return matrix.parameters | digests | {"symmetric": len(sides) == 1}, survey
