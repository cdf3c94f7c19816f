"""A job: named steps that share a seed and an output folder."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    PlainValidator,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from hpckit.analysis import Analysis
from hpckit.documents import read_document
from hpckit.errors import HpckitError, suggestion
from hpckit.parameters import Parameters, expanded, first_problem
from hpckit.registry import ANALYSES
from hpckit.store.suffixes import require_honest_suffix
from hpckit.workflow.sweeps import Sweeps

StepName = Annotated[str, Field(pattern=r"^\w[\w-]{0,199}$")]


def _declaration(keys: Any) -> type[Analysis]:
    if not isinstance(keys, Mapping) or "run" not in keys:
        raise ValueError("The option 'run' is required. It names the kind of step.")
    return ANALYSES[str(keys["run"])]


def _step(keys: Any, info: ValidationInfo) -> Analysis:
    if isinstance(keys, Analysis):
        return keys
    declaration = _declaration(keys)
    options = {key: value for key, value in keys.items() if key != "run"}
    return declaration.model_validate(options, context=info.context)


Step = Annotated[Analysis, PlainValidator(_step, json_schema_input_type=dict)]


class Job(Parameters):
    """Named steps that run in order. Paths are relative to this file."""

    version: int = Field(default=1, ge=1, le=1)
    """The version of this file's format."""

    seed: int = Field(default=0, ge=0)
    """The seed of every step that sets none."""

    output: Path
    """The folder for the results, each named after its step."""

    steps: dict[StepName, Step] = Field(min_length=1)
    """A step takes an earlier step's output as $name."""

    _file: Path | None = None
    _last_read: dict[str, Any] = PrivateAttr(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _expand_sweeps(cls, values: Any, info: ValidationInfo) -> Any:
        written = values.get("steps") if isinstance(values, Mapping) else None
        if not isinstance(written, Mapping):
            return values
        sweeps, steps = Sweeps(), dict[str, Any]()
        for name, keys in written.items():
            runs = {name: keys}
            # Any other step is refused by the field's own validator, which knows its line.
            if isinstance(keys, Mapping) and str(keys.get("run")) in ANALYSES:
                runs = sweeps.runs_of(name, keys, _declaration(keys).gathers)
            for run, run_keys in runs.items():
                if run in steps:
                    raise ValueError(f"steps.{name}: a run of a sweep is also named {run!r}.")
                try:
                    steps[run] = run_keys if run == name else _step(run_keys, info)
                except ValidationError as error:
                    raise ValueError(f"steps.{name}, as {run}: {first_problem(error)}") from None
        return {**values, "steps": steps}

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        earlier: dict[str, Any] = {}
        for name, step in self.steps.items():
            if name.casefold() in map(str.casefold, earlier):
                raise ValueError(f"steps.{name}: another step's name differs only in letter case.")
            for key, sources in step.paths().items():
                for other in filter(None, map(self._step_named_by, sources)):
                    place = f"steps.{name}.{key}"
                    if other in self.steps and other not in earlier:
                        raise ValueError(f"{place}: the step {other!r} must come before this one.")
                    if other not in earlier:
                        hint = suggestion(other, earlier)
                        raise ValueError(
                            f"{place}: there is no earlier step {other!r}. {hint} No variable of "
                            "that name is set either."
                        )
                    if not any(step.may_take(key, kind) for kind in earlier[other].may_give()):
                        gives = earlier[other].gives
                        given = gives.description if gives else "a file"
                        raise ValueError(f"{place} cannot take {given} from ${other}.")
            earlier[name] = step
        return self

    def _step_named_by(self, source: str) -> str | None:
        """A lone $name is a step, unless only a variable has that name."""
        if not re.fullmatch(r"\$\w[\w-]*", source):
            return None
        is_variable = source[1:].partition("-")[0] in os.environ
        return source[1:] if source[1:] in self.steps or not is_variable else None

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def last_read(self) -> dict[str, Any]:
        """Where steps in a row that read the same files keep them. See `SharedInputs`."""
        return self._last_read

    def output_of(self, name: str) -> Path:
        return self.output / (name + self.steps[name].suffix)

    def resolved(self, file: Path | None) -> Self:
        """With absolute paths in place of relative ones and references, and the seed handed out."""

        base = file.parent if file else Path.cwd()

        def absolute(path: str | Path) -> str:
            return os.path.abspath(base / expanded(str(path)))

        def located(source: str) -> str:
            if other := self._step_named_by(source):
                return str(job.output_of(other))
            if source in steps and not Path(absolute(source)).exists():
                raise HpckitError(f"write ${source} for the output of that step.")
            return absolute(source)

        job, steps = self.model_copy(update={"output": Path(absolute(self.output))}), {}
        job._file = file
        if not job.output.exists():
            require_honest_suffix(job.output, "a folder of results")
        for name, step in self.steps.items():
            try:
                changes: dict[str, Any] = step.located(absolute)
                changes |= {key: list(map(located, paths)) for key, paths in step.paths().items()}
            except HpckitError as error:
                raise HpckitError(f"steps.{name}: {error}") from None
            if step.is_random and "seed" not in step.model_fields_set:
                changes["seed"] = self.seed
            steps[name] = step.model_copy(update=changes)
        return job.model_copy(update={"steps": steps})


def load_job(job: str | os.PathLike | Mapping[str, Any]) -> Job:
    """Check a job file, or the same keys as a mapping whose paths are relative to this folder."""
    if isinstance(job, Mapping):
        return Job.checked(**job).resolved(None)
    if not isinstance(job, str | os.PathLike):
        raise HpckitError(f"A job is a path or a mapping, not {type(job).__name__}.")
    path = Path(job).expanduser()
    return read_document(path, Job).resolved(path.absolute())
