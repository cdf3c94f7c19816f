"""From sources to trajectories: choose the reader, join what lies beside, and stream the steps."""

import contextlib
import itertools
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from hpckit.errors import HpckitError, listing
from hpckit.formats import files as source_files
from hpckit.formats.appending import appended
from hpckit.formats.filtering import filtered, renamed, require_renamed
from hpckit.formats.options import ReadOptions
from hpckit.formats.streams import Streams
from hpckit.store import folders, names
from hpckit.store.channel_kinds import declaring
from hpckit.store.database import mark_of
from hpckit.store.gaps import MAX_GAP
from hpckit.store.in_memory import from_dataset, from_series, loaded, tables_in
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import Steps, open_store, write_store
from hpckit.store.trial_store import TrialStore


def paths_in(source: Any) -> list[str] | None:
    """The paths or patterns that `source` names, or None if it holds the data itself."""
    parts = source if isinstance(source, list | tuple) else [source]
    if parts and all(isinstance(part, str | os.PathLike) for part in parts):
        return [os.path.expanduser(part) for part in parts]
    return None


def _is_store(paths: Sequence[str]) -> bool:
    return len(paths) == 1 and folders.kind_of(Path(paths[0])) is not None


def _is_lerobot(path: str | Path) -> bool:
    return Path(path, "meta/info.json").is_file()


def trajectories_of(source: Any, options: ReadOptions | None = None) -> Trajectories:
    """Take any trajectory argument. A store stays on disk, and other files come into memory.

    `options.channels` only guides the readers: the result may hold more channels than those.
    """
    options, paths = options or ReadOptions(), paths_in(source)
    ready = _is_store(paths) if paths else tables_in(source) is None
    given = options.model_dump(exclude_defaults=True).keys()
    if ready and given <= {"channels", "where", "time", "channel_kinds", "max_gap"}:
        return _described(filtered(_open(source, options, None), options.where), options)
    return loaded(*stream(source, options))


def _described(trajectories: Trajectories, options: ReadOptions) -> Trajectories:
    """Keep with the data what the options say about it."""
    if options.max_gap is not None:
        trajectories = trajectories.replace(attrs={**trajectories.attrs, MAX_GAP: options.max_gap})
    return declaring(trajectories, options.channel_kinds) if options.channel_kinds else trajectories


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
    if _is_lerobot(source):
        return sorted(p for part in ("data", "meta") for p in Path(source, part).rglob("*.*"))
    return [file.path for file in source_files.find_files([source])]


def stream(
    source: Any, options: ReadOptions, scratch: Path | None = None
) -> tuple[Trajectories, Steps]:
    """Return the labels of what `source` holds, and its steps: sorted, aligned and finite."""
    tables, beside = (
        [path for pattern in patterns or () for path in files_of(pattern)]
        for patterns in (options.variables, options.align)
    )
    leave_out = {path.resolve() for path in (*tables, *beside)}
    main = _open_leniently(source, options, scratch, leave_out, ["channels"] * bool(beside))
    main = renamed(main, options.rename)
    for table in tables:
        from hpckit.formats.joins import with_side_table

        main = with_side_table(main, table, options)
    require_renamed(main, options.rename)
    main = filtered(main, options.where)

    streams, channels = {}, list(main.channels)
    for number, other in enumerate(options.align or (), 1):
        prefix, asked = f"aligned{number if number > 1 else ''}.", ",".join(options.channels or ())
        own = options.model_copy(
            update={"channels": [asked.replace(prefix, "")] if asked else None}
        )
        streams[other] = found = _open_stream(main, other, own, scratch)
        clash = prefix in asked or set(channels) & set(found.channels)
        channels += [prefix * bool(clash) + name for name in found.channels]
        notes = (note for note in found.attrs.get("notes", ()) if "not read" not in note)
        main = main.with_notes(*(f"in {other}, {note}" for note in notes))
    kept = channels if options.channels is None else names.chosen(options.channels, channels)
    labels = (main.replace(channels=tuple(kept)) if streams else main.with_channels(kept)).checked()
    labels = _described(labels, options)
    return Streams(main if streams else labels, labels, streams, channels, options).read()


def _open_stream(
    main: Trajectories, source: str, options: ReadOptions, scratch: Path | None
) -> Trajectories:
    """Read a second stream, with one of its trajectories for each of `main`'s."""
    from hpckit.formats.joins import match_rows

    other = _open_leniently(source, options, scratch, (), ["channels", "time", "id"])
    if not all(side.attrs.get("seconds_per_time_unit") for side in (main, other)):
        raise HpckitError(f"To align {source}, both streams need a time column. Use --time.")
    keys = {
        n: other.variables[n] for n in other.attrs.get("id_columns", ()) if n in other.variables
    }
    if not keys and len(other) == 1:
        if len(main) > 1:
            raise HpckitError(f"{source} does not say which participant or trial it belongs to.")
        return other
    return other.take(match_rows(main, keys or {"trajectory": other.ids}, source)[0])


def _open_leniently(
    source: Any,
    options: ReadOptions,
    scratch: Path | None,
    leave_out: Collection[Path],
    optional: list[str],
) -> Trajectories:
    """With several streams, an `optional` option may name columns that only another one has."""
    given = [name for name in optional if getattr(options, name)]
    for size in range(len(given)):
        for dropped in itertools.combinations(given, size):
            with contextlib.suppress(names.UnknownNameError):
                fewer = options.model_copy(update=dict.fromkeys(dropped))
                return _open(source, fewer, scratch, leave_out)
    return _open(source, options.model_copy(update=dict.fromkeys(given)), scratch, leave_out)


def _open(
    source: Any,
    options: ReadOptions,
    scratch: Path | None,
    leave_out: Collection[Path] = (),
) -> Trajectories:
    """Run the reader that fits. Readers are imported on use, as their libraries are slow to."""
    paths = paths_in(source)
    if (frames := tables_in(source)) is not None:
        from hpckit.formats.tables import read_frames

        return read_frames(frames, options, scratch, one_each=frames.get("0") is not source)
    is_no_table = paths is None or _is_store(paths) or _is_lerobot(paths[0])
    if is_no_table and names.folded(options.time or "") == "none":
        timed = _open(source, options.model_copy(update={"time": None}), scratch, leave_out)
        no_clock = {"time_column": "", "seconds_per_time_unit": 0.0}
        return timed.replace(time=None, attrs={**timed.attrs, **no_clock})
    if is_no_table and (options.id or options.time):
        raise names.UnknownNameError("--id and --time name columns of a table, and this is none.")
    if isinstance(source, Trajectories):
        return source
    if paths is None:
        if hasattr(source, "data_vars"):
            return from_dataset(source)
        return from_series(source, time_axis=options.time_axis)
    if _is_store(paths):
        return open_store(Path(paths[0]))
    for path in map(Path, paths):
        if len(paths) > 1 and (folders.kind_of(path) or _is_lerobot(path)):
            raise HpckitError(f"{path} is a whole dataset, and must be read on its own.")
        if path.name.endswith(".zarr.zip"):
            raise HpckitError(f"Unzip {path} first, and name the folder that comes out.")
        if (path / "zarr.json").is_file():
            raise HpckitError(f"{path} is zarr, but not an hpckit store. Write it with hk.write.")
    if _is_lerobot(paths[0]):
        from hpckit.formats.lerobot import read_dataset

        return read_dataset(Path(paths[0]), options, scratch)
    if len(paths) == 1 and (mark := mark_of(Path(paths[0]))):
        if mark != TrialStore.MARK:
            raise HpckitError(f"{paths[0]} holds no trajectories. For labels, use rank or export.")
        return TrialStore(paths[0]).trajectories()
    unread: list[Path] = []
    files = source_files.find_files(paths, leave_out, unread)
    one_each = len(paths) > 1 or not Path(paths[0]).is_file()
    found = _read_files(files, options, scratch, one_each)
    shown = listing((path.name for path in sorted(unread)), 4)
    return found.with_notes(f"{len(unread):,} other file(s) not read: {shown}") if unread else found


def _read_files(
    files: list[source_files.SourceFile], options: ReadOptions, scratch: Path | None, one_each: bool
) -> Trajectories:
    kind = source_files.format_of(files)
    if kind == source_files.TABLE:
        from hpckit.formats.tables import read_tables

        return read_tables(files, options, scratch)

    from hpckit.formats import episodes, numpy_files, uea

    if options.id or options.time:
        raise names.UnknownNameError(f"--id and --time name columns, and {kind} files have none.")
    if kind == source_files.UEA:
        return episodes.gather(files, lambda f: uea.read_episodes(f, options.encoding), scratch)
    if kind == source_files.NUMPY:
        return numpy_files.read_arrays(files, one_each, options.time_axis, scratch)

    from hpckit.formats import robomimic

    return episodes.gather(files, lambda f: robomimic.read_episodes(f, options.channels), scratch)
