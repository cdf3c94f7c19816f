"""The analysis `features`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpckit.analysis import Inputs, Reading, TrajectoryAnalysis
from hpckit.analysis.kinds import TrajectorySet
from hpckit.manipulation.options import FeatureOptions

if TYPE_CHECKING:
    import pandas as pd

    from hpckit.engine.engine import Engine
    from hpckit.report.parts import Parts
    from hpckit.store.trajectories import Trajectories
    from hpckit.store.trajectory_store import Steps


class FeatureSet(TrajectorySet):
    description, tables = "features", ("keyframes", "statistics")

    def recognises(self, result: Any) -> bool:
        from hpckit.store.trajectories import FEATURES

        return super().recognises(result) and FEATURES in result.attrs

    def table(self, result: "Trajectories", name: str | None) -> "pd.DataFrame":
        from hpckit.formats.export import table_of
        from hpckit.manipulation.tables import keyframe_table, statistics_table

        return table_of((keyframe_table if name == "keyframes" else statistics_table)(result))

    def figures(self, result: "Trajectories") -> "Parts":
        from hpckit.manipulation import figures

        return figures.distributions(result)


class Features(FeatureOptions, Reading, TrajectoryAnalysis):
    """Measure the FARPLS features, criterion series and keyframes of a robot's episodes."""

    gives, steps_per_second = FeatureSet(), 1.5e6

    def produce(
        self, inputs: Inputs, engine: "Engine", scratch: Path | None
    ) -> tuple["Trajectories", "Steps"]:
        from hpckit.manipulation.features import Extraction

        self.require_other_output(inputs)
        return Extraction(inputs.trajectories(), self.task).run(engine)

    def labels(self, inputs: Inputs) -> "Trajectories":
        from hpckit.manipulation.features import Extraction

        return Extraction(inputs.trajectories(), self.task).labels()
