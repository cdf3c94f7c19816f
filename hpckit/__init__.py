"""Fast, resumable distances between the trajectories of people and robots."""

import importlib
from typing import TYPE_CHECKING

from hpckit.errors import HpckitError
from hpckit.version import VERSION as __version__

if TYPE_CHECKING:
    from hpckit.clustering.public import cluster, sample
    from hpckit.distances.public import dtw_matrix, dtw_path, mmd_matrix, neighbors
    from hpckit.engine.cluster import slurm_cluster
    from hpckit.formats.datasets import from_arrays, read, select, write
    from hpckit.manipulation.public import features, keyframes
    from hpckit.preferences.label_store import LabelStore
    from hpckit.preferences.protocol import Labeling
    from hpckit.preferences.ranking import fit_preferences
    from hpckit.stages.estimator import StageClassifier
    from hpckit.statistics.public import mmd_test
    from hpckit.studies.running import study
    from hpckit.workflow.running import run
    from hpckit.workflow.simulating import simulate

__all__ = [
    "HpckitError",
    "LabelStore",
    "Labeling",
    "StageClassifier",
    "__version__",
    "cluster",
    "dtw_matrix",
    "dtw_path",
    "features",
    "fit_preferences",
    "from_arrays",
    "keyframes",
    "mmd_matrix",
    "mmd_test",
    "neighbors",
    "read",
    "run",
    "sample",
    "select",
    "simulate",
    "slurm_cluster",
    "study",
    "write",
]

# Imported on first use, so that `import hpckit` and `hpckit --help` stay quick.
_HOMES = {
    **dict.fromkeys(
        ["dtw_matrix", "dtw_path", "mmd_matrix", "neighbors"], "hpckit.distances.public"
    ),
    "mmd_test": "hpckit.statistics.public",
    **dict.fromkeys(["from_arrays", "read", "select", "write"], "hpckit.formats.datasets"),
    **dict.fromkeys(["cluster", "sample"], "hpckit.clustering.public"),
    **dict.fromkeys(["features", "keyframes"], "hpckit.manipulation.public"),
    "fit_preferences": "hpckit.preferences.ranking",
    "Labeling": "hpckit.preferences.protocol",
    "LabelStore": "hpckit.preferences.label_store",
    "study": "hpckit.studies.running",
    "StageClassifier": "hpckit.stages.estimator",
    "run": "hpckit.workflow.running",
    "simulate": "hpckit.workflow.simulating",
    "slurm_cluster": "hpckit.engine.cluster",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'hpckit' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
