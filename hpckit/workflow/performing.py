"""Carry out one analysis for its verb."""

from pathlib import Path

from hpckit.analysis import Analysis, Inputs
from hpckit.analysis.kinds import Facts
from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.workflow.record import Record


def perform_alone(step: Analysis, output: Path, compute: ComputeOptions, overwrite: bool) -> Facts:
    """On SLURM it keeps a record, so that `status` and `cancel` can find its jobs."""
    inputs = Inputs(step, output)
    if not compute.cluster:
        with Engine(compute) as engine:
            return step.perform(inputs, engine, overwrite)
    record = Record.of_verb(output)
    engine = Engine(compute, folder=record.folder, watch=record.watch)
    with record.claimed(), record.running(slurm=True), engine:
        return step.perform(inputs, engine, overwrite)
