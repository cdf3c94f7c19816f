"""Decide whether a job's step is finished, to be resumed, or to be done again, and do that."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import xxhash

from hpckit.analysis import Analysis
from hpckit.engine.engine import Engine
from hpckit.errors import HpckitError
from hpckit.formats.appending import AppendConflictError
from hpckit.store import folders, integrity
from hpckit.store.trajectories import SIMULATED
from hpckit.workflow.job import Job
from hpckit.workflow.record import Record
from hpckit.workflow.sharing import SharedInputs, state_of_files

_BEING_WRITTEN, _DAMAGED = "being written", "damaged"


def bring_up_to_date(job: Job, name: str, engine: Engine, record: Record) -> tuple[str, list[str]]:
    """Return the outcome (skipped, resumed or done), and the notes on how any data was read."""
    step, output = job.steps[name], job.output_of(name)
    redo, known = name in record.data["redo"], record.data["outputs"].get(output.name, {})
    ours = redo or folders.is_vacant(output) or _is_ours(job, output, known)
    # A result that resumes is never skipped here: it knows what it was computed from.
    origin = None if step.resumes or step.always_runs else _origin_of(step)
    author = job.file and os.path.relpath(job.file, job.output)

    def note_output(content: str | None, made_from: str | None = None) -> None:
        record.data["outputs"][output.name] = {
            "job": author,
            "content": content,
            "made_from": made_from,
        }

    is_current = ours and not redo and known.get("made_from") == origin and output.exists()
    if is_current and origin and _is_intact(output):
        outcome, notes = "skipped", list[str]()
    else:
        if redo and step.resumes:
            assert step.gives
            folders.remove(output, step.gives.name)
            record.data["redo"].remove(name)
        if ours:
            note_output(_BEING_WRITTEN)
        record.save(step=name, progress=None)
        try:
            summary = _perform(SharedInputs(step, output, job.last_read), engine, ours, redo)
        finally:
            if ours:
                note_output(_content_of(output))
        note_output(_content_of(output), origin)
        tasks = summary.get("tasks", {"computed": 1, "reused": 0})
        outcome = "skipped" if not tasks["computed"] else "resumed" if tasks["reused"] else "done"
        notes = [note for note in summary.get("notes", ()) if note != SIMULATED]

    record.data["outcomes"][name] = outcome
    record.save(
        step=name, progress=None, redo=[other for other in record.data["redo"] if other != name]
    )
    return outcome, notes


def _perform(inputs: SharedInputs, engine: Engine, ours: bool, redo: bool) -> dict[str, Any]:
    """Build on what is there if the step can. Replace it only if it is ours and nothing is lost."""
    step, output = inputs.analysis, inputs.output
    assert output
    if step.resumes or (step.builds_on_output and not redo):
        try:
            return step.perform(inputs, engine, overwrite=False)
        except folders.OtherRequestError:
            pass
        except folders.DamagedError as error:
            if error.store.resolve() != output.resolve():
                raise
            if not step.resumes:
                raise HpckitError(
                    f"{error} This step appends, so the job needs --overwrite too, and that keeps "
                    "only the trajectories that the source still has."
                ) from None
        except AppendConflictError as conflict:
            if conflict.only_stored:
                raise
    if not ours:
        raise HpckitError(
            f"{output} is not as this job left it, or is not this job's. Move or delete it, or use "
            "--overwrite, which does every step again."
        )
    return step.perform(inputs, engine, overwrite=True)


def _is_intact(output: Path) -> bool:
    try:
        integrity.require_intact(output)
    except folders.DamagedError:
        return False
    return True


def _is_ours(job: Job, output: Path, known: dict[str, Any]) -> bool:
    # A job file that is gone was renamed. One that is still there is another job.
    other = known.get("job") and Path(os.path.normpath(job.output / known["job"]))
    if job.file and other and other.exists() and not other.samefile(job.file):
        return False
    return bool(known) and (
        known["content"] in (_BEING_WRITTEN, content := _content_of(output)) or content == _DAMAGED
    )


def _content_of(path: Path) -> str | None:
    try:
        if kind := folders.kind_of(path):
            folders.read_attrs(path, kind)
            return folders.identity_of(path)
    except folders.DamagedError:
        return _DAMAGED
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _origin_of(step: Analysis) -> str:
    """A digest of a step's options and of the present state of its inputs."""

    def state_of(source: str) -> Any:
        stores = step.stores_at(Path(source))
        return list(map(integrity.fingerprint, stores)) or state_of_files(source)

    inputs = {key: list(map(state_of, sources)) for key, sources in step.paths().items()}
    inputs |= {key: [_content_of(path)] for key, path in step.documents().items()}
    options = step.model_dump(mode="json", exclude=set(inputs), exclude_defaults=True)
    return xxhash.xxh3_128_hexdigest(
        json.dumps([type(step).__name__, options, inputs], sort_keys=True).encode()
    )
