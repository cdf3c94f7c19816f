"""How an analysis gets at its inputs: the same way from Python, a verb, a job and a plan."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpckit.formats.options import ReadOptions

if TYPE_CHECKING:
    from hpckit.analysis.declaration import Analysis
    from hpckit.analysis.kinds import Kind
    from hpckit.store.trajectories import Trajectories


class Inputs:
    def __init__(
        self, analysis: "Analysis", output: Path | None, given: Mapping[str, Any] | None = None
    ) -> None:
        """`given` holds, by key, the inputs that are objects and not paths."""
        self.analysis, self.output, self.given = analysis, output, given or {}

    def __getitem__(self, key: str) -> Any:
        """The object, or else the list of paths, or None if there is neither."""
        return self.given[key] if key in self.given else getattr(self.analysis, key)

    def one(self, key: str) -> Any:
        """The object, or else the one path, or None."""
        value = self[key]
        return value if key in self.given or not value else Path(value[0]).expanduser()

    def is_pending(self, key: str) -> bool:
        """Whether this is a plan, and an earlier step has yet to make this input."""
        return self.pending(key)[0] is not None

    def pending(self, key: str) -> tuple["Kind | None", Any]:
        """The kind of such an input, and its stand-in if it has one."""
        return None, None

    def readable(self, key: str = "source") -> tuple[Any, ReadOptions]:
        """A source of trajectories, and the options that are still to be applied in reading it."""
        return self[key], self.analysis.part(ReadOptions)

    def trajectories(self, key: str = "source") -> "Trajectories":
        from hpckit.formats.importing import trajectories_of

        return trajectories_of(*self.readable(key))
