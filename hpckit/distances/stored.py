"""Compute a matrix into a result store: start it, resume it or extend it."""

from pathlib import Path
from typing import Any

import numpy as np

from hpckit.distances.groups import grouped_mmd
from hpckit.distances.matrix import SMALLER, Matrix, as_pair
from hpckit.distances.scaling import Survey
from hpckit.distances.tiles import ExtendingPlan, TilePlan, compute_tiles, missing_tasks
from hpckit.distances.tiling import Tiling
from hpckit.engine.engine import Engine
from hpckit.errors import HpckitError
from hpckit.store import capacity, folders
from hpckit.store.arrays import StoredArray
from hpckit.store.clock import CommonClock
from hpckit.store.matrix_store import DISTANCE, MatrixStore
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import on_disk

_GROUP_TILE_EDGE = 1024


def into_store(
    matrix: Matrix, engine: Engine, path: Path, overwrite: bool = False, extend: bool = False
) -> dict[str, int]:
    """Compute what `path` lacks. Return how many tasks ran, and how many were found done."""
    if extend and matrix.groups:
        raise HpckitError("A matrix of groups cannot be extended: new members change old values.")
    with folders.locked(path):
        folders.require_replaceable(path, folders.MATRIX, overwrite=True)
        if overwrite or folders.is_vacant(path):
            store = _start(matrix, engine, path)
        else:
            matrix = _on_stored_clock(matrix, path) if extend else matrix
            store = _resume(matrix, engine, path, extend)

        tiling = Tiling(matrix.shape, store.distance.tile_shape, len(matrix.sides) == 1)
        tasks = missing_tasks(engine, tiling, store.distance)
        computed, reused = int(tasks.sum()), int((~tasks).sum())
        if computed:
            store.mark(complete=False)
            capacity.require_disk(matrix.size * computed // len(tasks), path, matrix.name, SMALLER)
            computed, reused = _fill(matrix, engine, store, tiling, tasks)
            if not store.distance.present().all():
                raise folders.unshared(path)
        store.mark(complete=True)
    return {"computed": computed, "reused": reused}


def _fill(
    matrix: Matrix, engine: Engine, store: MatrixStore, tiling: Tiling, tasks: np.ndarray
) -> tuple[int, int]:
    sides, measure = matrix.sides, matrix.measure(store.attrs["fitted"])
    if engine.is_remote:
        sides = [on_disk(side, store.scratch / f"side-{k}") for k, side in enumerate(sides)]
    if matrix.groups:
        values, computed, reused = grouped_mmd(engine, measure, sides, matrix.groups, store)
        blocks = [(row, column) for row, column in np.argwhere(~store.distance.present()).tolist()]
        store.distance.write({block: values[tiling.slices(block)] for block in blocks})
        return computed, reused
    plan = TilePlan(measure, *as_pair(sides), tiling)
    if store.earlier:
        plan = ExtendingPlan(measure, *as_pair(sides), tiling, store.earlier)
    compute_tiles(engine, plan, tasks, store.distance)
    return int(tasks.sum()), int((~tasks).sum())


def _request(matrix: Matrix, sides: list[Trajectories]) -> tuple[dict[str, Any], Survey]:
    """The identity of a result: its options, and digests of all that its values depend on."""
    if matrix.groups:
        grouping = [{"group": own.labels[own.codes]} for own in matrix.groups]
        sides = [side.replace(variables=own) for side, own in zip(sides, grouping, strict=True)]
    survey = Survey.of(sides, with_digests=True)
    digests = {"row_digest": survey.digests[0], "col_digest": survey.digests[-1]}
    return matrix.parameters | digests | {"symmetric": len(sides) == 1}, survey


def _start(matrix: Matrix, engine: Engine, path: Path) -> MatrixStore:
    # Before an old result is given up, and counting the room that it will leave.
    capacity.require_disk(matrix.size, path, matrix.name, SMALLER, freed=capacity.size_of(path))
    request, survey = _request(matrix, matrix.sides)
    return _create(matrix, engine, path, request, matrix.fit(survey), keep_earlier=False)


def _on_stored_clock(matrix: Matrix, path: Path) -> Matrix:
    """New trajectories must not change the rate at which the old ones were compared."""
    folders.read_attrs(path, folders.MATRIX)
    stored = StoredArray(path / DISTANCE).zarr
    earlier = [side.take(slice(n)) for side, n in zip(matrix.recorded, stored.shape, strict=False)]
    rate: Any = stored.attrs.get("rate") or CommonClock(earlier).rate
    return Matrix(matrix.recorded, matrix.options, rate)


def _resume(matrix: Matrix, engine: Engine, path: Path, extend: bool) -> MatrixStore:
    attrs, request = folders.read_attrs(path, folders.MATRIX), _request(matrix, matrix.sides)[0]
    before = attrs["request"]
    if extend:
        request["fitted_on"] = before.get("fitted_on")
    if not extend or (shape := StoredArray(path / DISTANCE).zarr.shape) == matrix.shape:
        folders.require_same_request(path, before, request)
        return MatrixStore.reopen(path, matrix.labels)

    digests = {key: before[key] for key in ("row_digest", "col_digest")}
    folders.require_same_request(path, before, request | digests)
    earlier = [side.take(slice(size)) for side, size in zip(matrix.sides, shape, strict=False)]
    if not digests.items() <= _request(matrix, earlier)[0].items():
        if any(part.centre is None for part in matrix.rotations.parts):
            raise HpckitError(
                f"{path} cannot be extended: its trajectories have changed, or the new ones spread "
                "the rotations over more than half a turn, which changes every distance. To start "
                "again, use --overwrite."
            )
        raise HpckitError(
            f"{path} cannot be extended: its {shape[0]:,} x {shape[1]:,} trajectories are not the "
            "first ones of this data, unchanged. Keep their order by importing with --append "
            "(`append: true` in a job). To start again, delete the matrix."
        )
    capacity.require_disk(matrix.size, path, matrix.name, SMALLER)
    if matrix.parameters["scale"] == "zscore" or attrs["fitted"]["sigma"] != matrix.options.sigma:
        request["fitted_on"] = request["fitted_on"] or list(shape)
    return _create(matrix, engine, path, request, attrs["fitted"], keep_earlier=True)


def _create(
    matrix: Matrix, engine: Engine, path: Path, request: dict, fitted: dict, keep_earlier: bool
) -> MatrixStore:
    engine.require(matrix.options.device)
    if matrix.groups:
        tile = min(matrix.shape[0], _GROUP_TILE_EDGE), min(matrix.shape[1], _GROUP_TILE_EDGE)
    else:
        tile = matrix.tiling(matrix.measure(fitted), engine.slots).tile
    origins = {k: v for k in ("row_digest", "col_digest", "fitted_on") if (v := request.get(k))}
    provenance, dtype = matrix.provenance(fitted) | origins, matrix.options.dtype
    return MatrixStore.create(
        path, matrix.labels, tile, dtype, provenance, keep_earlier, request=request, fitted=fitted
    )
