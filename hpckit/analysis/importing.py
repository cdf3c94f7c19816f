"""The analysis `import`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from hpckit.analysis.declaration import Reading, TrajectoryAnalysis
from hpckit.analysis.inputs import Inputs
from hpckit.store import folders

if TYPE_CHECKING:
    from hpckit.engine.engine import Engine
    from hpckit.store.trajectories import Trajectories
    from hpckit.store.trajectory_store import Steps


class Import(Reading, TrajectoryAnalysis):
    """Convert files to a trajectory store, and say how each column was read."""

    uses_workers, steps_per_second = False, float("inf")

    append: bool = False
    """Add new trajectories to the end of the store, and keep those that are there."""

    @property
    def appends(self) -> bool:
        return self.append

    @property
    def builds_on_output(self) -> bool:
        return self.append

    def produce(
        self, inputs: Inputs, engine: "Engine", scratch: Path | None
    ) -> tuple["Trajectories", "Steps"]:
        from hpckit.formats.importing import stream

        return stream(*inputs.readable(), scratch)

    def labels(self, inputs: Inputs) -> "Trajectories":
        from hpckit.formats.appending import AppendConflictError, appended

        made, output = inputs.trajectories(), inputs.output
        if self.append and output and folders.kind_of(output) == folders.TRAJECTORIES:
            with contextlib.suppress(AppendConflictError):
                return appended(self.gives.open(output), made, ())[0]
        return made
