"""What a format declares: how to recognise a source, read it and, for some, write it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from hpckit.formats.files import SourceFile
from hpckit.formats.options import ReadOptions

if TYPE_CHECKING:
    import numpy as np

    from hpckit.formats.tables.columns import Chunk
    from hpckit.store.trajectories import Trajectories


class Episode(NamedTuple):
    """One whole trajectory, as a format reads or writes it."""

    id: str
    """Empty where the file holds just this one."""
    values: "np.ndarray"
    """The steps, as (time, channel), with NaN for gaps."""
    channels: Sequence[str]
    time: "np.ndarray | None" = None
    """In seconds, or None if the recording has no clock."""
    variables: Mapping[str, Any] = {}
    attrs: Mapping[str, Any] = {}
    """What holds for the whole set, such as "units" by channel. The first episode's are kept."""


class Format:
    """Most formats need only a `title`, `suffixes` and `episodes`.

    Every format's module is imported whenever a file is read. So import pandas, h5py and other
    slow libraries inside the methods that use them.
    """

    title: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    """In lower case, with the dot. Files with these are taken from a folder."""
    fallback_suffixes: ClassVar[tuple[str, ...]] = ()
    """Files with these are taken from a folder only if it has no other data."""
    is_whole_dataset: ClassVar[bool] = False
    """Whether a source is one path, often a folder, that is read without any other."""
    has_columns: ClassVar[bool] = False
    """Whether the options `id` and `time` apply."""

    def recognises(self, file: SourceFile) -> bool:
        """The format that was registered last is asked first, and so may look inside the file."""
        return file.suffix in self.suffixes or file.suffix in self.fallback_suffixes

    def episodes(self, file: SourceFile, options: ReadOptions) -> Iterator[Episode]:
        """Yield the trajectories of one file. Channels that `options` leaves out may be skipped."""
        raise NotImplementedError

    def write(self, path: Path, episodes: Iterator[Episode]) -> None:
        """Write a new file. `path` is a draft, which gets its real name once it is complete."""
        raise NotImplementedError

    def read(
        self, files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
    ) -> "Trajectories":
        """Read all the files of a source, keeping their steps on disk in `scratch`."""
        from hpckit.formats.episodes import gather

        return gather(files, lambda file: self.episodes(file, options), scratch)

    def files_in(self, dataset: Path) -> list[Path]:
        """The files of a whole dataset that a job watches for changes."""
        return [dataset] if dataset.is_file() else sorted(filter(Path.is_file, dataset.rglob("*")))

    @property
    def can_write(self) -> bool:
        return type(self).write is not Format.write


class TableFormat(Format):
    """A format of rows and columns, which gives `chunks` in place of `episodes`.

    Ids, times, channels and dialects are then found as they are in CSV. Its files may be read
    together with other tables, and may serve as side tables and as tables of labels.
    """

    has_columns = True

    def chunks(
        self, files: Sequence[SourceFile], options: ReadOptions, keep_as_text: Callable[[str], bool]
    ) -> Iterator["Chunk"]:
        """Yield the rows in order. Columns that pass `keep_as_text` must keep a code like 007."""
        raise NotImplementedError

    def read(
        self, files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
    ) -> "Trajectories":
        from hpckit.formats.tables.gathering import read_tables

        return read_tables(files, options, scratch)
