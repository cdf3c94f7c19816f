"""An analysis is declared once. Its verb, job step, schema, plan and Python call derive from that.

A declaration is a model whose fields are its inputs and options, and whose docstring is its help.
Its methods import the work when they are called, so that `hpckit --help` stays quick.
"""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Protocol

from pydantic import Field

from hpckit.analysis.inputs import Inputs
from hpckit.analysis.kinds import TRAJECTORY_SET, Facts, Kind
from hpckit.engine.cost import Cost
from hpckit.errors import HpckitError
from hpckit.formats.options import ReadOptions
from hpckit.parameters import Names, Parameters
from hpckit.store import folders

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.engine.engine import Engine
    from hpckit.engine.work import Output, Resumable, Work
    from hpckit.store.trajectories import Trajectories
    from hpckit.store.trajectory_store import Steps

Sources = Annotated[Names, Field(min_length=1)]
OneSource = Annotated[Names, Field(min_length=1, max_length=1)]
SETS, FILES, ANYTHING = frozenset([folders.TRAJECTORIES]), frozenset[str](), None
"""What an input may take from an earlier step: trajectories, nothing, or any store."""
_STORE_BYTES_PER_SECOND = 1e9


class Analysis(Parameters):
    """One that writes a file derives from this class, and others from those below."""

    gives: ClassVar[Kind | None] = None
    takes: ClassVar[Mapping[str, frozenset[str] | None]] = {}
    """The fields that hold inputs, and the kinds that each takes. They add to the bases'."""
    arguments: ClassVar[tuple[str, ...]] = ("source",)
    """The fields that are the verb's positional arguments."""
    flags: ClassVar[Mapping[str, Mapping[str, Any] | None]] = {}
    """Settings for cyclopts where a flag is irregular, or None for a field that has no flag."""
    uses_workers: ClassVar[bool] = True
    always_runs: ClassVar[bool] = False
    """Whether a job repeats it even if its options and inputs are as they were."""

    def perform(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Facts:
        """Write `inputs.output`, and return a summary of it."""
        raise NotImplementedError

    def evaluate(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Any:
        """Return the result to Python. It is also stored if there is an `inputs.output`."""
        raise NotImplementedError

    def estimate(self, inputs: Inputs, slots: int, timed: bool) -> tuple[Cost, Any]:
        """For a plan: the cost, and a stand-in for the output if later steps can go by one."""
        return Cost(files=1), None

    @property
    def suffix(self) -> str:
        """That of its output in a job."""
        return ".zarr"

    def default_output(self) -> Path | None:
        """Where the verb writes without --output, if it may."""
        return None

    @property
    def resumes(self) -> bool:
        return bool(self.gives and self.gives.resumes)

    @property
    def builds_on_output(self) -> bool:
        """Whether a job should try it on the output that is there, before it replaces that."""
        return self.resumes

    @property
    def is_random(self) -> bool:
        """Whether it takes the job's seed."""
        return "seed" in type(self).model_fields

    def may_give(self) -> set[str]:
        return {self.gives.name} if self.gives else set()

    def may_take(self, key: str, kind: str) -> bool:
        return (kinds := self.input_kinds()[key]) is ANYTHING or kind in kinds

    @classmethod
    def input_kinds(cls) -> dict[str, frozenset[str] | None]:
        bases = reversed(cls.__mro__)
        return {key: kinds for base in bases for key, kinds in vars(base).get("takes", {}).items()}

    @classmethod
    def gathers(cls, key: str) -> bool | None:
        """Whether this input takes all the runs of a sweep at once. None if it is no input."""
        return False if key in cls.input_kinds() else None

    def paths(self) -> dict[str, list[str]]:
        """Of the inputs that are given."""
        return {key: paths for key in self.input_kinds() if (paths := getattr(self, key))}

    def stores_at(self, path: Path) -> list[Path]:
        """The stores that it reads when it is given this path."""
        return [path] if folders.kind_of(path) else []

    def documents(self) -> dict[str, Path]:
        """The options that are given as files."""
        return {key: value for key, value in self if isinstance(value, Path)}

    def located(self, absolute: Callable[[str], str]) -> dict[str, Any]:
        """The options that name files but are not inputs, with their paths made absolute."""
        return {key: Path(absolute(str(path))) for key, path in self.documents().items()}


class Reading(ReadOptions, Analysis):
    """Adds a source of trajectories, and the options for reading it."""

    takes = {"source": SETS, "align": SETS, "variables": FILES}

    source: Sources
    """A store, files, a folder or a quoted pattern. In a job, also an earlier step as $name."""


class Request(Protocol):
    """An analysis with its inputs opened. Making one is quick, and refuses what cannot fit."""

    def computation(self) -> "Resumable": ...

    def cost(self, slots: int, timed: bool) -> Cost: ...


class ResultAnalysis(Analysis):
    """One whose result is an xarray object, and resumes. It defines `compute`, or `request`."""

    gives: ClassVar[Kind]

    def compute(self, trajectories: "Trajectories", work: "Work") -> "xr.Dataset":
        """The result for the source. What it runs through `work` is shared out, and resumes."""
        raise NotImplementedError

    def request(self, inputs: Inputs) -> Request:
        """Define this for other inputs than one set, or for a better estimate of the cost."""
        from hpckit.analysis.plain_request import PlainRequest

        return PlainRequest(self, inputs.trajectories())

    def computation(self, request: Any) -> "Resumable":
        return request.computation()

    def evaluate(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Any:
        return self.computation(self.request(inputs)).run(engine, inputs.output, overwrite)[0]

    def perform(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Facts:
        start, request = time.monotonic(), self.request(inputs)
        assert inputs.output
        written = self.computation(request).write(engine, inputs.output, overwrite)
        facts = {"path": str(inputs.output), **self.summary(inputs.output, request, written)}
        return facts | {"tasks": dict(written.tasks), "seconds": round(time.monotonic() - start, 2)}

    def summary(self, path: Path, request: Any, written: "Output") -> Facts:
        """What the verb prints."""
        return self.gives.summary(written.result())

    def estimate(self, inputs: Inputs, slots: int, timed: bool) -> tuple[Cost, Any]:
        return self.request(inputs).cost(slots, timed), None


class TrajectoryAnalysis(Analysis):
    """One that gives a set of trajectories. It defines `produce`."""

    gives: ClassVar[Kind] = TRAJECTORY_SET
    steps_per_second: ClassVar[float] = 1e7
    """A nominal rate, for plans."""

    def produce(
        self, inputs: Inputs, engine: "Engine", scratch: Path | None
    ) -> tuple["Trajectories", "Steps"]:
        """The labels of the new set, and its steps in batches. It may spool files in `scratch`."""
        raise NotImplementedError

    @property
    def appends(self) -> bool:
        return False

    def labels(self, inputs: Inputs) -> "Trajectories":
        """For a plan: the new set's labels, at little cost."""
        from hpckit.engine.engine import Engine
        from hpckit.engine.options import ComputeOptions

        with Engine(ComputeOptions()) as engine:
            return self.produce(inputs, engine, None)[0]

    def _save(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Path:
        from hpckit.formats.importing import save

        output = inputs.output
        assert output
        save(lambda scratch: self.produce(inputs, engine, scratch), output, overwrite, self.appends)
        return output

    def require_other_output(self, inputs: Inputs) -> None:
        from hpckit.formats.importing import paths_in

        for path in paths_in(inputs["source"]) or ():
            if inputs.output and Path(path).resolve() == inputs.output.resolve():
                raise HpckitError(
                    f"{path} is the source, and would be lost. Choose another output."
                )

    def perform(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Facts:
        return self.gives.describe(self._save(inputs, engine, overwrite))

    def evaluate(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> "xr.Dataset":
        from hpckit.formats.datasets import read
        from hpckit.store.in_memory import loaded, to_dataset

        if inputs.output:
            return read(self._save(inputs, engine, overwrite))
        return to_dataset(loaded(*self.produce(inputs, engine, None)))

    def estimate(self, inputs: Inputs, slots: int, timed: bool) -> tuple[Cost, Any]:
        start, made = time.perf_counter(), self.labels(inputs)
        steps = int(made.lengths.sum())
        size = 8 * steps * (len(made.channels) + 1)
        seconds = time.perf_counter() - start + steps / self.steps_per_second
        seconds += size / _STORE_BYTES_PER_SECOND
        return Cost(serial_seconds=seconds, disk_bytes=size, files=20 + 2 * (size >> 21)), made
