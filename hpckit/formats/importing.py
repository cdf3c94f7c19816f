"""From sources to trajectories: choose the reader, join side tables, and stream the steps."""

import contextlib
import itertools
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from hpckit.errors import HpckitError
from hpckit.formats.appending import appended
from hpckit.formats.export import new_file
from hpckit.formats.filtering import filtered, renamed, require_renamed
from hpckit.formats.options import ReadOptions
from hpckit.formats.sources import files_of, find_source, writer_of
from hpckit.formats.streams import Streams
from hpckit.store import folders, names
from hpckit.store.channel_kinds import declaring
from hpckit.store.gaps import MAX_GAP
from hpckit.store.in_memory import from_dataset, from_series, loaded, tables_in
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
    ready = _is_store(paths) if paths else tables_in(source) is None
    given = options.model_dump(exclude_defaults=True).keys()
    if ready and given <= {"channels", "where", "time", "channel_kinds", "max_gap"}:
        return _with_declarations(filtered(_open(source, options, None), options.where), options)
    return loaded(*stream(source, options))


def _with_declarations(trajectories: Trajectories, options: ReadOptions) -> Trajectories:
    """Record the longest gap and the channels' kinds that the options give."""
    if options.max_gap is not None:
        trajectories = trajectories.replace(attrs={**trajectories.attrs, MAX_GAP: options.max_gap})
    return declaring(trajectories, options.channel_kinds) if options.channel_kinds else trajectories


def save(
    produce: Callable[[Path], tuple[Trajectories, Steps]],
    path: Path,
    overwrite: bool,
    append: bool = False,
) -> None:
    """Write a store, or a file of the format that the suffix names, if that format can write.

    `produce` gives the trajectories, which it may spool in the folder that it is passed.
    """
    if format := None if path.is_dir() or path.suffix == ".zarr" else writer_of(path):
        if append:
            raise HpckitError(
                f"Only a .zarr store can be appended to, and {path} is {format.title}."
            )
        from hpckit.formats.episodes import episodes_of

        with new_file(path, overwrite) as draft:
            format.write(draft, episodes_of(*produce(path.parent)))
        return
    with folders.locked(path):
        folders.require_replaceable(path, folders.TRAJECTORIES, overwrite or append)
        with folders.staged(path) as draft:
            trajectories, steps = produce(draft)
            if append and not overwrite and not folders.is_vacant(path):
                trajectories, steps = appended(open_store(path), trajectories, steps)
            write_store(draft, trajectories, steps)


def stream(
    source: Any, options: ReadOptions, scratch: Path | None = None
) -> tuple[Trajectories, Steps]:
    """Return the labels of what `source` holds, and its steps: sorted, aligned and finite."""
    tables, aligned = (
        [path for pattern in patterns or () for path in files_of(pattern)]
        for patterns in (options.variables, options.align)
    )
    leave_out = {path.resolve() for path in (*tables, *aligned)}
    main = _open_with_optional(source, options, scratch, leave_out, ["channels"] if aligned else [])
    main = renamed(main, options.rename)
    for table in tables:
        from hpckit.formats.joins import with_side_table

        main = with_side_table(main, table, options)
    require_renamed(main, options.rename)
    main = filtered(main, options.where)

    streams, channels = {}, list(main.channels)
    for number, other in enumerate(options.align or (), 1):
        prefix, asked = f"aligned{number if number > 1 else ''}.", ",".join(options.channels or ())
        stream_options = options.model_copy(
            update={"channels": [asked.replace(prefix, "")] if asked else None}
        )
        streams[other] = found = _open_aligned(main, other, stream_options, scratch)
        clash = prefix in asked or set(channels) & set(found.channels)
        channels += [prefix + name if clash else name for name in found.channels]
        notes = (note for note in found.attrs.get("notes", ()) if "not read" not in note)
        main = main.with_notes(*(f"in {other}, {note}" for note in notes))
    kept = channels if options.channels is None else names.chosen(options.channels, channels)
    labels = (main.replace(channels=tuple(kept)) if streams else main.with_channels(kept)).checked()
    labels = _with_declarations(labels, options)
    return Streams(main if streams else labels, labels, streams, channels, options).read()


def _open_aligned(
    main: Trajectories, source: str, options: ReadOptions, scratch: Path | None
) -> Trajectories:
    """Read a second stream, with one of its trajectories for each of `main`'s."""
    from hpckit.formats.joins import match_rows

    other = _open_with_optional(source, options, scratch, (), ["channels", "time", "id"])
    if not all(part.attrs.get("seconds_per_time_unit") for part in (main, other)):
        raise HpckitError(f"To align {source}, both streams need a time column. Use --time.")
    keys = {
        n: other.variables[n] for n in other.attrs.get("id_columns", ()) if n in other.variables
    }
    if not keys and len(other) == 1:
        if len(main) > 1:
            raise HpckitError(f"{source} does not say which participant or trial it belongs to.")
        return other
    return other.take(match_rows(main, keys or {"trajectory": other.ids}, source)[0])


def _open_with_optional(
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
    if (frames := tables_in(source)) is not None:
        from hpckit.formats.tables.gathering import read_frames

        return read_frames(frames, options, scratch, one_each=frames.get("0") is not source)
    paths = paths_in(source)
    files = find_source(paths, leave_out) if paths and not _is_store(paths) else None
    if files and files.format.has_columns:
        return files.read(options, scratch)

    drops_clock = names.folded(options.time or "") == "none"
    if options.id or (options.time and not drops_clock):
        raise names.UnknownNameError("--id and --time name columns, and this source is no table.")
    if files:
        found = files.read(options, scratch)
    else:
        found = open_store(Path(paths[0])) if paths else _from_memory(source, options)
    no_clock = {**found.attrs, "time_column": "", "seconds_per_time_unit": 0.0}
    return found.replace(time=None, attrs=no_clock) if drops_clock else found


def _from_memory(source: Any, options: ReadOptions) -> Trajectories:
    if isinstance(source, Trajectories):
        return source
    if hasattr(source, "data_vars"):
        return from_dataset(source)
    return from_series(source, time_axis=options.time_axis)
