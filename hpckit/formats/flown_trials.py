"""The SQLite file in which `hpckit fly` keeps the trials that people flew."""

from collections.abc import Sequence
from pathlib import Path

from hpckit.errors import HpckitError
from hpckit.formats import Format, ReadOptions, SourceFile
from hpckit.store.database import mark_of
from hpckit.store.trajectories import Trajectories
from hpckit.store.trial_store import TrialStore


class FlownTrials(Format):
    title = "hpckit's trial stores"
    is_whole_dataset = True

    def recognises(self, file: SourceFile) -> bool:
        # Any of hpckit's SQLite files, so that a label store is told what it is for.
        return (mark_of(file.path) or b"").startswith(b"hpc")

    def read(
        self, files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
    ) -> Trajectories:
        if mark_of(path := files[0].path) != TrialStore.MARK:
            raise HpckitError(f"{path} holds no trajectories. For labels, use rank or export.")
        return TrialStore(path).trajectories()
