"""Compute a result from tasks, in memory or in a store that resumes."""

import abc
import contextlib
import copy
import dataclasses
import functools
import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from hpckit.engine.engine import Engine
from hpckit.store import folders
from hpckit.store.result_store import Arrays, ResultStore, open_result, spare_parts
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import on_disk
from hpckit.store.visibility import wait_for_arrival
from hpckit.version import VERSION

if TYPE_CHECKING:
    import xarray as xr

_MAX_LOOSE_PARTS, _PARTS_IN_BUNDLE = 10_000, 128
STORED_SLOTS = 4
"""Stored work is split for at least this many workers, because a resumed run keeps the split."""

Result = TypeVar("Result", covariant=True)
Attrs = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class _Saving:
    task: Callable[[int], Arrays]
    store: ResultStore
    names: list[str]

    def __call__(self, index: int) -> None:
        self.store.write_part(self.names[index], self.task(index))


class _Collector:
    """Hands the stored parts to `receive`, each once. With a `series`, it also bundles them."""

    def __init__(
        self,
        store: ResultStore,
        names: list[str],
        receive: Callable[[int, Arrays], None],
        series: str | None,
    ) -> None:
        self._store, self._receive, self._series = store, receive, series
        self.waiting = {name: index for index, name in enumerate(names)}
        self._finished = 0
        self._loose: dict[str, Arrays] = {}

    def collect_earlier(self) -> None:
        for name, part in self._store.bundled(self._series) if self._series else ():
            if name in self.waiting:
                self._receive(self.waiting.pop(name), part)
        self.collect()

    def count_finished(self, *_: object) -> None:
        self._finished += 1
        if self._series and self._finished % _PARTS_IN_BUNDLE == 0:
            self.collect()

    def collect(self) -> bool:
        """Hand over the parts that have arrived, and return whether that was all."""
        arrived = [name for name in self._store.part_names() if name in self.waiting]
        for name in sorted(arrived, key=self.waiting.__getitem__):
            if (part := self._store.read_part(name)) is None:
                continue
            if self._series:
                # A copy, since `receive` may change the arrays.
                self._loose[name] = copy.deepcopy(part)
                if len(self._loose) == _PARTS_IN_BUNDLE:
                    self._store.bundle(self._series, self._loose)
                    self._loose = {}
            self._receive(self.waiting.pop(name), part)
        return not self.waiting


class Work:
    """What a computation sees of the engine, and of its store if it has one.

    The store is created as late as possible, so that bad input never destroys an earlier result.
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
        """Put the trajectories on disk for remote workers, so that each reads only its rows."""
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
        series = prefix or str(self._runs)
        files = names or [f"{series}-{index}" for index in range(len(costs))]
        if store is None:
            engine.run(task, indices, label, costs=costs, receive=receive)
            self.tasks["computed"] += len(costs)
            return

        is_bundled = not names and len(files) > _MAX_LOOSE_PARTS
        collector = _Collector(store, files, receive, series if is_bundled else None)
        if not names:
            collector.collect_earlier()
        missing = np.array(sorted(collector.waiting.values()), int)
        saving = _Saving(task, store, files)
        engine.run(saving, missing, label, costs=costs, receive=collector.count_finished)
        wait_for_arrival(collector.collect, store.path)
        self.tasks["computed"] += len(missing)
        self.tasks["reused"] += len(costs) - len(missing)

    def parts(self) -> Iterator[Arrays]:
        """The parts that earlier runs stored."""
        return self.store.parts() if self.store else iter(())

    def discard(self, names: Iterable[str]) -> None:
        """Delete parts that `run` has stored."""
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


class Output(abc.ABC, Generic[Result]):
    """One run's view of its result store. Making it changes nothing there."""

    request: Attrs
    """The result's identity: its options, and digests of its inputs."""
    free: Collection[str] = ()
    """The keys of the request that may differ from the stored ones."""
    tasks: dict[str, int]
    """How many tasks were computed, and how many were reused."""

    @abc.abstractmethod
    def check(self, earlier: Attrs) -> bool:
        """Find what can be kept of the store with these attributes. Return whether that is all."""

    @abc.abstractmethod
    def compute_missing(self) -> None: ...

    @abc.abstractmethod
    def mark_complete(self) -> None: ...

    @abc.abstractmethod
    def result(self) -> Result: ...


class Resumable(abc.ABC, Generic[Result]):
    """The one way to any result. Subclasses differ only in how their stores hold finished tasks."""

    kind: str
    device: str

    @abc.abstractmethod
    def in_memory(self, engine: Engine) -> tuple[Result, dict[str, int]]: ...

    @abc.abstractmethod
    def output(self, engine: Engine, path: Path, earlier: Attrs | None) -> Output[Result]:
        """`earlier` holds the attributes of the store at `path`, if it is to be resumed."""

    def run(
        self, engine: Engine, out: str | os.PathLike | None = None, overwrite: bool = False
    ) -> tuple[Result, dict[str, int]]:
        """Return the result, with how many tasks were computed and how many were reused."""
        if out is None:
            return self.in_memory(engine)
        output = self.write(engine, out, overwrite)
        return output.result(), output.tasks

    def write(
        self, engine: Engine, out: str | os.PathLike, overwrite: bool = False
    ) -> Output[Result]:
        """Complete the store at `out`. Unlike `run`, this does not read a matrix back."""
        path = Path(out).expanduser()
        with folders.locked(path):
            folders.require_replaceable(path, self.kind, overwrite=True)
            is_new = overwrite or folders.is_vacant(path)
            earlier = None if is_new else folders.read_attrs(path, self.kind)
            output = self.output(engine, path, earlier)
            output.request = json.loads(folders.as_json(output.request))
            if earlier:
                allowed = {key: output.request[key] for key in output.free}
                folders.require_same_request(path, earlier["request"] | allowed, output.request)
            if not earlier or not output.check(earlier):
                engine.require(self.device)
                output.compute_missing()
            output.mark_complete()
        return output


@dataclasses.dataclass(frozen=True)
class Computation(Resumable["xr.Dataset"]):
    """A Dataset, computed from tasks that each give a few arrays: the parts."""

    kind: str
    request: Callable[[], Mapping[str, Any]]
    """The result's identity: its options, and digests of its inputs. Only a store needs it."""
    compute: Callable[[Work], "xr.Dataset"]
    free: Collection[str] = ()
    """The keys of the request that may change without spoiling what was computed."""
    as_parts: Callable[["xr.Dataset"], Iterable[Arrays]] = lambda _: ()
    """The parts of a finished result that survive such a change."""
    device: str = "cpu"
    difference: Callable[[Iterable[Arrays], Engine], str | None] = lambda parts, engine: None
    """For inputs that no digest covers: why these earlier parts no longer hold, if they do not."""

    def in_memory(self, engine: Engine) -> tuple["xr.Dataset", dict[str, int]]:
        work = Work(engine)
        return self.marked_result(work), work.tasks

    def marked_result(self, work: Work) -> "xr.Dataset":
        """The result says what kind it is, so that `hk.plot` and `hk.table` know it."""
        return self.compute(work).assign_attrs(hpckit_format=self.kind, hpckit_version=VERSION)

    def output(self, engine: Engine, path: Path, earlier: Attrs | None) -> Output["xr.Dataset"]:
        return _StoredParts(self, engine, path)


class _StoredParts(Output["xr.Dataset"]):
    _result: "xr.Dataset"

    def __init__(self, computation: Computation, engine: Engine, path: Path) -> None:
        self._computation, self._engine, self._path = computation, engine, path
        self.request, self.free = dict(computation.request()), computation.free
        self.tasks = {"computed": 0, "reused": 1}
        self._unfinished: ResultStore | None = None
        self._kept: list[Arrays] = []
        self._spare: list[Arrays] = []

    def check(self, earlier: Attrs) -> bool:
        computation, is_whole = self._computation, False
        if earlier["complete"]:
            with contextlib.suppress(folders.DamagedError):
                self._result = open_result(self._path, computation.kind)
                self._kept += computation.as_parts(self._result)
                is_whole = earlier["request"] == self.request
            self._kept += spare_parts(self._path)
        else:
            attrs = earlier | {"request": self.request}
            self._unfinished = ResultStore(self._path.resolve(), attrs)
        parts = self._unfinished.parts() if self._unfinished else self._kept
        if difference := computation.difference(parts, self._engine):
            raise folders.other_request(self._path, difference)
        return is_whole

    def compute_missing(self) -> None:
        create = functools.partial(
            ResultStore.create, self._path, self._computation.kind, self._kept, request=self.request
        )
        work = Work(self._engine, self._unfinished, create)
        self._result = self._computation.marked_result(work)
        self._unfinished, self._spare = work.store, work.spare
        # Putting the parts together counts as one more task.
        self.tasks = {**work.tasks, "computed": work.tasks["computed"] + 1}

    def mark_complete(self) -> None:
        if self._unfinished:
            self._unfinished.finish(self._result, self._spare)

    def result(self) -> "xr.Dataset":
        return self._result
