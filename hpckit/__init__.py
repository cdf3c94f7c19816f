"""Fast, resumable distances between the trajectories of people and robots."""

import importlib
from typing import TYPE_CHECKING

from hpckit.errors import HpckitError
from hpckit.version import VERSION as __version__

if TYPE_CHECKING:
    from hpckit.analysis.public import open_result, plot, table, write_report
    from hpckit.clustering.public import cluster, sample
    from hpckit.distances.public import distance_matrix, dtw_matrix, dtw_path, mmd_matrix, neighbors
    from hpckit.engine.cluster import slurm_cluster
    from hpckit.formats.datasets import from_arrays, read, select, write
    from hpckit.manipulation.public import features, keyframes
    from hpckit.preferences.label_store import LabelStore
    from hpckit.preferences.protocol import Labeling
    from hpckit.preferences.public import fit_preferences
    from hpckit.simulation.public import simulate
    from hpckit.stages.estimator import StageClassifier
    from hpckit.statistics.public import mmd_test
    from hpckit.studies.public import study
    from hpckit.workflow.running import run

__all__ = [
    "HpckitError",
    "LabelStore",
    "Labeling",
    "StageClassifier",
    "__version__",
    "cluster",
    "distance_matrix",
    "dtw_matrix",
    "dtw_path",
    "features",
    "fit_preferences",
    "from_arrays",
    "keyframes",
    "mmd_matrix",
    "mmd_test",
    "neighbors",
    "open_result",
    "plot",
    "read",
    "run",
    "sample",
    "select",
    "simulate",
    "slurm_cluster",
    "study",
    "table",
    "write",
    "write_report",
]

# Imported on first use, so that `import hpckit` and `hpckit --help` stay quick.
_NAMES_BY_MODULE = {
    "analysis.public": "open_result plot table write_report",
    "clustering.public": "cluster sample",
    "distances.public": "distance_matrix dtw_matrix dtw_path mmd_matrix neighbors",
    "engine.cluster": "slurm_cluster",
    "formats.datasets": "from_arrays read select write",
    "manipulation.public": "features keyframes",
    "preferences.label_store": "LabelStore",
    "preferences.protocol": "Labeling",
    "preferences.public": "fit_preferences",
    "simulation.public": "simulate",
    "stages.estimator": "StageClassifier",
    "statistics.public": "mmd_test",
    "studies.public": "study",
    "workflow.running": "run",
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(importlib.import_module(f"hpckit.{_HOMES[name]}"), name)
        from hpckit.registry import ANALYSES

        verb = name.replace("_", "-")
        if not name.startswith("_") and not ANALYSES.is_built_in(verb) and verb in ANALYSES:
            return importlib.import_module("hpckit.analysis.python").function_for(ANALYSES[verb])
        raise AttributeError(f"module 'hpckit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
