"""Let steps in a row that read the same files in the same way, as a sweep's do, parse them once."""

import json
from pathlib import Path
from typing import Any

from hpckit.analysis import Analysis, Inputs, ResultAnalysis
from hpckit.formats.importing import files_of, trajectories_of
from hpckit.formats.options import ReadOptions
from hpckit.store import folders


def state_of_files(source: str) -> Any:
    """It changes whenever any file of a source does."""
    files = {str(file): file.stat() for file in files_of(source)}
    # cp -p, rsync and unzip can give new content an old mtime, but not an old ctime.
    return source, [
        (name, file.st_size, file.st_mtime_ns, file.st_ctime_ns) for name, file in files.items()
    ]


class SharedInputs(Inputs):
    def __init__(self, step: Analysis, output: Path, last_read: dict[str, Any]) -> None:
        super().__init__(step, output)
        self._last_read = last_read

    def readable(self, key: str = "source") -> tuple[Any, ReadOptions]:
        paths, reading = super().readable(key)
        # Only an analysis with a result holds its files in memory. Others stream them.
        is_held = isinstance(self.analysis, ResultAnalysis)
        beside = [*(reading.variables or ()), *(reading.align or ())]
        is_one_set = self.analysis.paths().keys() <= {key, "variables", "align"}
        if not (is_held and is_one_set) or any(map(folders.kind_of, map(Path, [*paths, *beside]))):
            self._last_read.clear()
            return paths, reading
        identity = json.dumps(
            [list(map(state_of_files, [*paths, *beside])), reading.model_dump(mode="json")]
        )
        if identity not in self._last_read:
            self._last_read.clear()
            self._last_read[identity] = trajectories_of(paths, reading)
        return self._last_read[identity], ReadOptions(channels=reading.channels)
