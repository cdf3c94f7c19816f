"""Compute a result from tasks that each give a few arrays, in memory or in a store that resumes."""

import contextlib
import dataclasses
import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.engine.engine import Engine
from hpckit.store import folders
from hpckit.store.result_store import Arrays, ResultStore, open_result, spare_parts
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import on_disk
from hpckit.version import VERSION

if TYPE_CHECKING:
    import xarray as xr

STORED_SLOTS = 4
"""Work that is stored is cut up as for this many workers at least, since a later run keeps it."""


@dataclasses.dataclass(frozen=True)
class _Saving:
    task: Callable[[int], Arrays]
    store: ResultStore
    names: list[str]

    def __call__(self, index: int) -> None:
        self.store.write_part(self.names[index], self.task(index))


class Work:
    """What a computation sees of the engine, and of its store if it has one.

    The store is made as late as can be, so that input that is refused costs no earlier result.
    """

    def __init__(
        self,
        engine: Engine,
        store: ResultStore | None = None,
        create: Callable[..., ResultStore] | None = None,
    ) -> None:
        self.engine, self._store, self._create = engine, store, create
        self._settled: dict[str, Any] = store.attrs["settled"] if store else {}
        self._runs = 0
        self.tasks = Counter(computed=0, reused=0)
        self.spare: list[Arrays] = []
        """Parts that the result does not show. They are stored beside it for a later run."""

    @property
    def store(self) -> ResultStore | None:
        if self._store is None and self._create:
            self._store = self._create(settled=self._settled)
        return self._store

    @property
    def is_stored(self) -> bool:
        return bool(self._store or self._create)

    @property
    def slots(self) -> int:
        return max(self.engine.slots, STORED_SLOTS if self.is_stored else 1)

    def settled(self, name: str, decide: Callable[[], Any]) -> Any:
        """A choice that the parts depend on, as JSON. A resumed run keeps the first run's."""
        if name not in self._settled:
            self._settled[name] = decide()
            if self._store:
                folders.write_attrs(self._store.path, self._store.attrs)
        return self._settled[name]

    def shared(self, name: str, side: Trajectories) -> Trajectories:
        """The trajectories, in a form of which each worker reads only its rows."""
        if self.engine.is_remote and self.store:
            return on_disk(side, self.store.scratch / name)
        return side

    def run(
        self,
        task: Callable[[int], Arrays],
        costs: np.ndarray,
        label: str,
        receive: Callable[[int, Arrays], None],
        names: list[str] | None = None,
        engine: Engine | None = None,
        prefix: str | None = None,
    ) -> None:
        """Hand `receive` the arrays of a task for each cost, in any order.

        A caller that gives its tasks `names` has read the `parts`, and asks only for what is
        missing. Other parts are named by their `prefix`, or else by the order of the calls.
        """
        indices, store, engine = np.arange(len(costs)), self.store, engine or self.engine
        self._runs += 1
        files = names or [f"{prefix or self._runs}-{index}" for index in range(len(costs))]
        if store is None:
            engine.run(task, indices, label, costs=costs, receive=receive)
            self.tasks["computed"] += len(costs)
            return

        def collect(index: int) -> bool:
            if (part := store.read_part(files[index])) is not None:
                receive(index, part)
            return part is not None

        missing = np.flatnonzero([bool(names) or not collect(index) for index in indices.tolist()])
        engine.run(_Saving(task, store, files), missing, label, costs=costs)
        if not all(map(collect, missing.tolist())):
            raise folders.unshared(store.path)
        self.tasks["computed"] += len(missing)
        self.tasks["reused"] += len(costs) - len(missing)

    def parts(self) -> Iterator[Arrays]:
        """All that earlier runs left."""
        return self.store.parts() if self.store else iter(())

    def discard(self, names: Iterable[str]) -> None:
        """Take back parts that `run` has stored."""
        if self._store:
            for name in names:
                self._store.discard_part(name)

    def gathered(
        self,
        task: Callable[[int], Arrays],
        costs: np.ndarray,
        label: str,
        prefix: str | None = None,
    ) -> dict[str, np.ndarray]:
        """Join each of the tasks' arrays end to end, in the tasks' order."""
        parts: dict[int, Arrays] = {}
        self.run(task, costs, label, parts.__setitem__, prefix=prefix)
        return {
            name: np.concatenate([parts[k][name] for k in range(len(costs))]) for name in parts[0]
        }


@dataclasses.dataclass(frozen=True)
class Computation:
    kind: str
    request: Callable[[], Mapping[str, Any]]
    """The result's identity: its options, and digests of its inputs. Only a store needs it."""
    compute: Callable[[Work], "xr.Dataset"]
    free: Collection[str] = ()
    """The keys of the request that may change without spoiling what was computed."""
    as_parts: Callable[["xr.Dataset"], Iterable[Arrays]] = lambda _: ()
    """What such a change can keep of a finished result."""
    device: str = "cpu"
    difference: Callable[[Iterable[Arrays], Engine], str | None] = lambda parts, engine: None
    """For inputs that no digest covers: why these earlier parts no longer hold, if they do not."""

    def run(
        self, engine: Engine, out: str | os.PathLike | None = None, overwrite: bool = False
    ) -> tuple["xr.Dataset", dict[str, int]]:
        """Return the result, with how many tasks ran and how many were found done."""
        if out is None:
            work = Work(engine)
            return self.compute(work).assign_attrs(hpckit_version=VERSION), work.tasks
        out = Path(out).expanduser()
        with folders.locked(out):
            folders.require_replaceable(out, self.kind, overwrite=True)
            request, store = json.loads(folders.as_json(self.request())), None
            kept: Iterable[Arrays] = ()
            if not overwrite and not folders.is_vacant(out):
                attrs = folders.read_attrs(out, self.kind)
                changed = {key: request[key] for key in self.free}
                folders.require_same_request(out, attrs["request"] | changed, request)
                earlier = None
                if attrs["complete"]:
                    with contextlib.suppress(folders.DamagedError):
                        earlier = open_result(out, self.kind)
                    shown = () if earlier is None else self.as_parts(earlier)
                    kept = [*shown, *spare_parts(out)]
                else:
                    store = ResultStore(out.resolve(), attrs | {"request": request})
                if difference := self.difference(store.parts() if store else kept, engine):
                    raise folders.other_request(out, difference)
                if earlier is not None and attrs["request"] == request:
                    return earlier, {"computed": 0, "reused": 1}

            def create(**resume_data: Any) -> ResultStore:
                return ResultStore.create(out, self.kind, kept, request=request, **resume_data)

            engine.require(self.device)
            work = Work(engine, store, create)
            result = self.compute(work).assign_attrs(hpckit_version=VERSION)
            assert work.store
            work.store.finish(result, work.spare)
        # Putting the parts together counts as one more.
        return result, {**work.tasks, "computed": work.tasks["computed"] + 1}
