"""What an analysis is, and the few analyses that know no subject. It imports nothing heavy."""

from hpckit.analysis.declaration import (
    Analysis,
    Reading,
    ResultAnalysis,
    TrajectoryAnalysis,
)
from hpckit.analysis.inputs import Inputs
from hpckit.analysis.kinds import Kind

__all__ = ["Analysis", "Inputs", "Kind", "Reading", "ResultAnalysis", "TrajectoryAnalysis"]
