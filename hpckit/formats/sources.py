"""Find the files that a source names, their format, and the variables that their paths spell."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from hpckit.errors import HpckitError, listing
from hpckit.formats.base import Format, TableFormat
from hpckit.formats.files import SourceFile, uncompressed
from hpckit.formats.options import ReadOptions
from hpckit.registry import FORMATS
from hpckit.store import folders
from hpckit.store.names import cleaned, natural_key
from hpckit.store.suffixes import DATA_SUFFIXES
from hpckit.store.trajectories import Trajectories

# Hidden files, Office's lock files, and the metadata files that macOS puts in archives.
_IGNORED = re.compile(r"\.|~\$|__MACOSX")
_HPCKIT_MARKS = "zarr.json", ".hpckit"
_WILDCARD = re.compile(r"(\{[^\W\d]\w*\}|\*\*/|\*|\?|\[[^\]/]+\])")

_Format = TypeVar("_Format", bound=Format)


class Source(NamedTuple):
    format: Format
    files: list[SourceFile]
    unread: Sequence[Path] = ()
    """Files beside those, which look like data and were passed over."""

    def read(self, options: ReadOptions, scratch: Path | None) -> Trajectories:
        trajectories = self.format.read(self.files, options, scratch)
        if not self.unread:
            return trajectories
        shown = listing((path.name for path in sorted(self.unread)), 4)
        return trajectories.with_notes(f"{len(self.unread):,} other file(s) not read: {shown}")


def all_formats() -> list[Format]:
    """The last to be registered comes first, since it may be a special case of an earlier one."""
    return [declared() for declared in reversed(FORMATS.all().values())]


def first_to_recognise(file: SourceFile, formats: Iterable[_Format]) -> _Format | None:
    return next((format for format in formats if format.recognises(file)), None)


def writer_of(path: Path) -> Format | None:
    """The format that writes files with this suffix, if there is one."""
    writers = (format for format in all_formats() if format.can_write)
    return next((format for format in writers if path.suffix.lower() in format.suffixes), None)


def files_of(source: str) -> list[Path]:
    """Every file that reading a source could touch, to tell whether it has changed."""
    whole = (format for format in all_formats() if format.is_whole_dataset)
    if format := first_to_recognise(SourceFile(Path(source)), whole):
        return format.files_in(Path(source))
    return [file.path for file in find_files([source])]


def find_source(paths: Sequence[str], leave_out: Collection[Path] = ()) -> Source:
    """Take files, folders and patterns that are all in one format, or one whole dataset."""
    formats = all_formats()
    whole = [format for format in formats if format.is_whole_dataset]
    for path in map(Path, paths):
        if path.name.endswith(".zarr.zip"):
            raise HpckitError(f"Unzip {path} first, and name the folder that comes out.")
        if len(paths) > 1 and not path.is_dir():
            continue
        dataset = SourceFile(path, path.stem, is_named_alone=True)
        format = first_to_recognise(dataset, whole)
        if len(paths) > 1 and (format or folders.kind_of(path)):
            raise HpckitError(f"{path} is a whole dataset, and must be read on its own.")
        if format:
            return Source(format, [dataset])
        if (path / "zarr.json").is_file():
            raise HpckitError(f"{path} is zarr, but not an hpckit store. Write it with hk.write.")
    unread: list[Path] = []
    files = find_files(paths, leave_out, unread)
    return Source(_shared_format(files, [f for f in formats if f not in whole]), files, unread)


def _shared_format(files: Sequence[SourceFile], formats: Sequence[Format]) -> Format:
    first = first_to_recognise(files[0], formats)
    for file in files:
        if not (format := first_to_recognise(file, formats)):
            raise HpckitError(f"{file.path} is not in a known format. {_readable()}")
        are_tables = isinstance(format, TableFormat) and isinstance(first, TableFormat)
        if format is not first and not are_tables:
            raise HpckitError(
                f"{files[0].path} and {file.path} are in different formats. Choose one kind with "
                "a pattern such as 'folder/*.csv'."
            )
    assert first
    return first


def _readable() -> str:
    titles = []
    for format in reversed(all_formats()):
        suffixes = " ".join(format.suffixes + format.fallback_suffixes)
        titles.append(f"{format.title} ({suffixes})" if suffixes else format.title)
    return f"hpckit reads {', '.join(titles)}. Save other data as CSV or Parquet."


def find_files(
    sources: Sequence[str], leave_out: Collection[Path] = (), unread: list[Path] | None = None
) -> list[SourceFile]:
    """Expand files, folders and patterns, in natural order within each.

    Files among them that look like data and were passed over are added to `unread`.
    """
    seen: set[Path] = set()
    found: dict[Path, dict[str, str]] = {}
    for source in sources:
        path = Path(source).expanduser()
        if path.is_file():
            found[path] = {}
            continue
        if not path.exists() and not _WILDCARD.search(source):
            raise HpckitError(f"{source} does not exist.")
        matches = _in_folder(path, seen) if path.is_dir() else _matching(path, seen)
        kept = [match for match in matches if not leave_out or match.resolve() not in leave_out]
        if not kept:
            hint = f" {_readable()}" if path.is_dir() else ""
            raise HpckitError(f"No data files were found at {source}.{hint}")
        found |= {
            match: matches[match] for match in sorted(kept, key=lambda p: natural_key(str(p)))
        }

    if unread is not None:
        unread += [path for path in seen - found.keys() if path.resolve() not in leave_out]
    if len({tuple(sorted(fields)) for fields in found.values()}) > 1:
        raise HpckitError("Sources that are read together need the same {fields} in their paths.")
    paths = {Path(os.path.abspath(path)): path for path in found}
    root = os.path.commonpath([full.parent for full in paths])
    is_alone = len(sources) == 1 and Path(sources[0]).expanduser().is_file()
    return [
        SourceFile(
            path,
            cleaned(uncompressed(full).relative_to(root).with_suffix("")),
            found[path],
            is_alone,
        )
        for full, path in paths.items()
    ]


def _visible_files(root: Path, pattern: str) -> Iterator[str]:
    for name in glob.iglob(pattern, root_dir=root, recursive=True):
        if not any(map(_IGNORED.match, name.split("/"))) and (root / name).is_file():
            yield name


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Every visible file below a folder, except those in stores and in jobs' outputs."""
    for path in folder.iterdir():
        if _IGNORED.match(path.name):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited and not any(
            (path / mark).exists() for mark in _HPCKIT_MARKS
        ):
            visited.add(path.resolve())
            yield from _walk(path, visited)


def _in_folder(folder: Path, seen: set[Path]) -> dict[Path, dict[str, str]]:
    formats = all_formats()
    usual = {suffix for format in formats for suffix in format.suffixes}
    readable = usual.union(*(format.fallback_suffixes for format in formats))
    suffixes = {path: SourceFile(path).suffix for path in _walk(folder, {folder.resolve()})}
    seen.update(
        p for p, suffix in suffixes.items() if suffix in readable or suffix in DATA_SUFFIXES
    )
    wanted = readable if usual.isdisjoint(suffixes.values()) else usual
    return {path: {} for path, suffix in suffixes.items() if suffix in wanted}


def _matching(pattern: Path, seen: set[Path]) -> dict[Path, dict[str, str]]:
    """Match without regard to letter case, or a stray Trial_3.CSV would be lost in silence."""
    root = next(parent for parent in pattern.parents if parent.is_dir())
    rest = pattern.relative_to(root)
    expression, fields = "", set()
    for position, token in enumerate(_WILDCARD.split(cleaned(rest.as_posix()))):
        if position % 2 == 0:
            expression += re.escape(token)
        elif token.startswith("{"):
            field = token[1:-1]
            expression += f"(?P={field})" if field in fields else f"(?P<{field}>[^/]+?)"
            fields.add(field)
        elif token.startswith("["):
            choices = re.escape(token[1:-1].removeprefix("!")).replace(r"\-", "-")
            expression += f"[^{choices}]" if token.startswith("[!") else f"[{choices}]"
        else:
            expression += {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}[token]
    try:
        matcher = re.compile(expression, re.IGNORECASE)
    except re.error as error:
        raise HpckitError(f"{pattern} is not a valid pattern: {error.msg}.") from None
    levels = "/".join("**" if part == "**" else "*" for part in rest.parts)
    candidates = {root / name: cleaned(name) for name in _visible_files(root, levels)}
    found = {
        path: m.groupdict() for path, name in candidates.items() if (m := matcher.fullmatch(name))
    }
    folders, kinds = {path.parent for path in found}, {path.suffix.lower() for path in found}
    seen.update(p for p in candidates if p.parent in folders and p.suffix.lower() in kinds)
    return found
