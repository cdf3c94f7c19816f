"""Find analyses, metrics and formats by name, in hpckit and in other installed packages.

The registry holds dotted names, and imports a declaration only when it is asked for. Another
package adds its own through the entry-point group of the same name, such as `hpckit.metrics`.
"""

import functools
import pkgutil
from collections.abc import Mapping
from typing import Any

from hpckit.errors import HpckitError, suggestion


class Registry:
    def __init__(self, group: str, noun: str, built_in: Mapping[str, str]) -> None:
        self._group, self._noun, self._built_in = group, noun, built_in

    @functools.cached_property
    def _targets(self) -> dict[str, str]:
        targets = dict(self._built_in)
        for entry in _entry_points().select(group=self._group):
            if targets.setdefault(entry.name, entry.value) != entry.value:
                raise HpckitError(
                    f"The {self._noun} {entry.name!r} is declared twice, as {targets[entry.name]} "
                    f"and as {entry.value}. Rename the second, or uninstall its package."
                )
        return targets

    def names(self) -> list[str]:
        return list(self._targets)

    def __contains__(self, name: object) -> bool:
        return name in self._built_in or name in self._targets

    def __getitem__(self, name: str) -> Any:
        if name in self._built_in:
            return pkgutil.resolve_name(self._built_in[name])
        if name not in self._targets:
            hint = suggestion(name, self._targets)
            raise HpckitError(f"There is no {self._noun} {name!r}. {hint}")
        try:
            return pkgutil.resolve_name(self._targets[name])
        except (ImportError, AttributeError) as error:
            raise HpckitError(
                f"The {self._noun} {name!r} does not load from {self._targets[name]}: {error}. "
                "Mend or uninstall its package."
            ) from error

    def is_built_in(self, name: str) -> bool:
        return name in self._built_in

    def all(self) -> dict[str, Any]:
        return {name: self[name] for name in self._targets}


@functools.cache
def _entry_points() -> Any:
    # Looking through the installed packages takes longer than all the rest of this module.
    from importlib.metadata import entry_points

    return entry_points()


ANALYSES = Registry(
    "hpckit.analyses",
    "kind of step",
    {
        "simulate": "hpckit.simulation.analysis:Simulate",
        "import": "hpckit.analysis.importing:Import",
        "distances": "hpckit.distances.analysis:Distances",
        "neighbors": "hpckit.distances.analysis:Neighbors",
        "warp": "hpckit.distances.analysis:Warp",
        "compare": "hpckit.statistics.analysis:Compare",
        "classify": "hpckit.stages.analysis:Classify",
        "features": "hpckit.manipulation.analysis:Features",
        "cluster": "hpckit.clustering.analysis:Cluster",
        "sample": "hpckit.clustering.analysis:Sample",
        "rank": "hpckit.preferences.analysis:Rank",
        "study": "hpckit.studies.analysis:MonteCarlo",
        "call": "hpckit.analysis.calling:Call",
        "export": "hpckit.analysis.presenting:Export",
        "report": "hpckit.analysis.presenting:Report",
    },
)
KINDS = Registry(
    "hpckit.kinds", "kind of store", {"browser study": "hpckit.web.kinds:BROWSER_STUDY"}
)
"""Those that no analysis gives."""
METRICS = Registry(
    "hpckit.metrics",
    "metric",
    {
        "dtw": "hpckit.distances.metrics.dtw:DtwMetric",
        "mmd": "hpckit.distances.metrics.mmd:MmdMetric",
    },
)
FORMATS = Registry(
    "hpckit.formats",
    "format",
    {
        "text": "hpckit.formats.text:Text",
        "parquet": "hpckit.formats.parquet:Parquet",
        "numpy": "hpckit.formats.numpy_files:NumPy",
        "uea": "hpckit.formats.uea:Uea",
        "robomimic": "hpckit.formats.robomimic:Robomimic",
        "lerobot": "hpckit.formats.lerobot:LeRobot",
        "flown_trials": "hpckit.formats.flown_trials:FlownTrials",
    },
)
