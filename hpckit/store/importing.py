"""From sources to trajectories: choose the reader, join what lies beside, and stream the steps."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store import folders, names, timeline
from hpckit.store.appending import appended
from hpckit.store.in_memory import from_dataset, from_series, is_table, loaded
from hpckit.store.options import ReadOptions
from hpckit.store.readers import files as source_files
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import Steps, open_store, write_store


def paths_in(source: Any) -> list[str] | None:
    """The paths or patterns that `source` names, or None if it holds the data itself."""
    parts = source if isinstance(source, list | tuple) else [source]
    if parts and all(isinstance(part, str | os.PathLike) for part in parts):
        return [os.path.expanduser(part) for part in parts]
    return None


def _is_store(paths: Sequence[str]) -> bool:
    return len(paths) == 1 and folders.kind_of(Path(paths[0])) is not None


def trajectories_of(source: Any, options: ReadOptions | None = None) -> Trajectories:
    """Take any trajectory argument. A store stays on disk, and other files come into memory.

    `options.channels` only guides the readers: the result may hold more channels than those.
    """
    options, paths = options or ReadOptions(), paths_in(source)
    ready = _is_store(paths) if paths else not is_table(source)
    if ready and options.model_dump(exclude_defaults=True).keys() <= {"channels"}:
        return _open(source, options, None)
    return loaded(*stream(source, options))


def import_store(
    source: Any, path: Path, options: ReadOptions, overwrite: bool, append: bool = False
) -> None:
    save_store(lambda scratch: stream(source, options, scratch), path, overwrite, append)


def save_store(
    produce: Callable[[Path], tuple[Trajectories, Steps]],
    path: Path,
    overwrite: bool,
    append: bool = False,
) -> None:
    """Write what `produce` gives, which it may spool in the folder that it is passed."""
    with folders.locked(path):
        folders.require_replaceable(path, folders.TRAJECTORIES, overwrite or append)
        with folders.staged(path) as draft:
            trajectories, steps = produce(draft)
            if append and not overwrite and not folders.is_vacant(path):
                trajectories, steps = appended(open_store(path), trajectories, steps)
            write_store(draft, trajectories, steps)


def files_of(source: str) -> list[Path]:
    """Every file that reading a source could touch, to tell whether it has changed."""
    if Path(source, "meta/info.json").is_file():
        return sorted(p for part in ("data", "meta") for p in Path(source, part).rglob("*.*"))
    return [file.path for file in source_files.find_files([source])]


def stream(
    source: Any, options: ReadOptions, scratch: Path | None = None
) -> tuple[Trajectories, Steps]:
    """Return the labels of what `source` holds, and its steps: sorted, aligned and finite."""
    tables = [
        file.path for table in options.variables or () for file in source_files.find_files([table])
    ]
    beside = [
        file.path for other in options.align or () for file in source_files.find_files([other])
    ]
    opener = _open_one_of_several if beside else _open
    main = opener(source, options, scratch, {path.resolve() for path in (*tables, *beside)})
    for table in tables:
        from hpckit.store.joins import with_side_table

        main = with_side_table(main, table, options)

    streams, channels = {}, list(main.channels)
    for number, other in enumerate(options.align or (), 1):
        prefix, asked = f"aligned{number if number > 1 else ''}.", ",".join(options.channels or ())
        own = options.model_copy(
            update={"channels": [asked.replace(prefix, "")] if asked else None}
        )
        streams[other] = _open_stream(main, other, own, scratch)
        clash = prefix in asked or set(channels) & set(streams[other].channels)
        channels += [prefix * bool(clash) + name for name in streams[other].channels]
    kept = channels if options.channels is None else names.chosen(options.channels, channels)
    if not streams:
        main, channels = main.with_channels(kept), kept
    labels = main.replace(channels=tuple(kept)).checked()

    def steps() -> Steps:
        start, fill = 0, options.missing == "interpolate"
        for batch in main.batches():
            values, times = timeline.in_time_order(batch)
            rows, start = slice(start, start + len(batch)), start + len(batch)
            if streams:
                more = [
                    timeline.aligned(batch, times, s.take(rows), n, fill)
                    for n, s in streams.items()
                ]
                values = np.hstack([values, *more]).take([channels.index(n) for n in kept], axis=1)
            if fill:
                values = timeline.with_gaps_filled(labels.take(rows), values, times)
            labels.take(rows).require_finite(values)
            yield values, times

    return labels, steps()


def _open_stream(
    main: Trajectories, source: str, options: ReadOptions, scratch: Path | None
) -> Trajectories:
    """Read a second stream, with one of its trajectories for each of `main`'s."""
    from hpckit.store.joins import match_rows

    other = _open_one_of_several(source, options, scratch, ())
    if not all(side.attrs.get("seconds_per_time_unit") for side in (main, other)):
        raise HpckitError(f"To align {source}, both streams need a time column. Use --time.")
    keys = {
        n: other.variables[n] for n in other.attrs.get("id_columns", ()) if n in other.variables
    }
    if not keys and len(main) == len(other) == 1:
        return other
    return other.take(match_rows(main, keys or {"trajectory": other.ids}, source)[0])


def _open_one_of_several(
    source: Any, options: ReadOptions, scratch: Path | None, leave_out: Collection[Path]
) -> Trajectories:
    try:
        return _open(source, options, scratch, leave_out)
    except names.UnknownChannelError:
        # The chosen channels may all be in the other streams.
        return _open(source, options.model_copy(update={"channels": None}), scratch, leave_out)


def _open(
    source: Any,
    options: ReadOptions,
    scratch: Path | None,
    leave_out: Collection[Path] = (),
) -> Trajectories:
    """Run the reader that fits. Readers are imported on use, as their libraries are slow to."""
    paths = paths_in(source)
    if is_table(source):
        from hpckit.store.readers.tables import read_frame

        return read_frame(source, options)
    if isinstance(source, Trajectories):
        return source
    if paths is None:
        return from_dataset(source) if hasattr(source, "data_vars") else from_series(source)
    if _is_store(paths):
        return open_store(Path(paths[0]))
    for path in map(Path, paths):
        if len(paths) > 1 and (folders.kind_of(path) or (path / "meta/info.json").is_file()):
            raise HpckitError(f"{path} is a whole dataset, and must be read on its own.")
        if (path / "zarr.json").is_file():
            raise HpckitError(f"{path} is zarr, but not an hpckit store. Write it with hk.write.")
    if Path(paths[0], "meta/info.json").is_file():
        from hpckit.store.readers.lerobot import read_dataset

        return read_dataset(Path(paths[0]), options, scratch)
    return _read_files(paths, options, scratch, leave_out)


def _read_files(
    paths: Sequence[str], options: ReadOptions, scratch: Path | None, leave_out: Collection[Path]
) -> Trajectories:
    files = source_files.find_files(paths, leave_out)
    kind = source_files.format_of(files)
    if kind == source_files.TABLE:
        from hpckit.store.readers.tables import read_tables

        return read_tables(files, options, scratch)

    from hpckit.store.readers import episodes, numpy_files, uea

    if options.id or options.time:
        raise HpckitError(f"--id and --time name columns, and {kind} files have none.")
    if kind == source_files.UEA:
        return episodes.gather(files, lambda f: uea.read_episodes(f, options.encoding), scratch)
    if kind == source_files.NUMPY:
        several = len(paths) > 1 or not Path(paths[0]).is_file()
        return episodes.gather(
            files, lambda f: numpy_files.read_episodes(f, several, scratch), scratch
        )

    from hpckit.store.readers import robomimic

    return episodes.gather(files, lambda f: robomimic.read_episodes(f, options.channels), scratch)
