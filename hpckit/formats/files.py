"""Find the files that a source names, and the variables that their paths spell."""

import bz2
import dataclasses
import glob
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hpckit.errors import HpckitError, listing
from hpckit.store.names import cleaned, natural_key

TABLE, NUMPY, UEA, ROBOMIMIC = "table", "NumPy", "UEA", "robomimic"
PARQUET_SUFFIXES = ".parquet", ".pq"
_LOOSE_SUFFIXES = ".txt", ".dat", ".mot", ".sto", ".trc"
_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", *PARQUET_SUFFIXES, *_LOOSE_SUFFIXES], TABLE),
    **dict.fromkeys([".npy", ".npz"], NUMPY),
    **dict.fromkeys([".hdf5", ".h5"], ROBOMIMIC),
    ".ts": UEA,
}
_OTHER_DATA = ".xlsx", ".xls", ".ods", ".mat", ".json", ".c3d"
# Hidden files, Office's lock files, and the twins that macOS puts in archives.
_LITTER = re.compile(r"\.|~\$|__MACOSX")
_OURS = "zarr.json", ".hpckit"
_WILDCARD = re.compile(r"(\{[^\W\d]\w*\}|\*\*/|\*|\?|\[[^\]/]+\])")


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise HpckitError(f"{path} holds {len(members)} files. Unpack it and name the folder.")
        return archive.open(members[0])


def _open_zstd(path: Path) -> IO[bytes]:
    import pyarrow

    return pyarrow.input_stream(path, compression="zstd")


_DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
    ".zst": _open_zstd,
}


@dataclasses.dataclass(frozen=True)
class SourceFile:
    path: Path
    name: str = ""
    """The path below the folder that all the files share, less its suffixes."""
    fields: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def suffix(self) -> str:
        return _uncompressed(self.path).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the decompressed bytes. What goes wrong in reading them names the file."""
        opener = _DECOMPRESSORS.get(self.path.suffix.lower(), lambda path: path.open("rb"))
        with unreadable(self.path), opener(self.path) as stream:
            yield stream


@contextmanager
def unreadable(path: Path) -> Iterator[None]:
    """Report a parser's complaint as a fault of this file."""
    try:
        yield
    except HpckitError:
        raise
    except UnicodeError:
        raise HpckitError(
            f"{path} is not in the expected text encoding. Save it as UTF-8, or name its encoding "
            "with --encoding, such as cp1252 or utf-16."
        ) from None
    except (ValueError, OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise HpckitError(f"{path} cannot be read: {str(error).strip()}") from None


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path


def format_of(files: Sequence[SourceFile]) -> str:
    for file in files:
        if file.suffix not in _FORMATS:
            raise HpckitError(
                f"{file.path} is not in a format that hpckit reads ({listing(_FORMATS)}). "
                "Save it as CSV or Parquet."
            )
        if _FORMATS[file.suffix] != _FORMATS[files[0].suffix]:
            raise HpckitError(
                f"{files[0].path} and {file.path} are in different formats. Choose one kind with "
                "a pattern such as 'folder/*.csv'."
            )
    return _FORMATS[files[0].suffix]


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
            raise HpckitError(f"No data files were found at {source}.")
        found |= {
            match: matches[match] for match in sorted(kept, key=lambda p: natural_key(str(p)))
        }

    if unread is not None:
        unread += [path for path in seen - found.keys() if path.resolve() not in leave_out]
    if len({tuple(sorted(fields)) for fields in found.values()}) > 1:
        raise HpckitError("Sources that are read together need the same {fields} in their paths.")
    paths = {Path(os.path.abspath(path)): path for path in found}
    root = os.path.commonpath([full.parent for full in paths])
    return [
        SourceFile(
            path, cleaned(_uncompressed(full).relative_to(root).with_suffix("")), found[path]
        )
        for full, path in paths.items()
    ]


def _visible_files(root: Path, pattern: str) -> Iterator[str]:
    for name in glob.iglob(pattern, root_dir=root, recursive=True):
        if not any(map(_LITTER.match, name.split("/"))) and (root / name).is_file():
            yield name


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Every visible file below a folder, but for those in stores and in jobs' outputs."""
    for path in folder.iterdir():
        if _LITTER.match(path.name):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited and not any((path / mark).exists() for mark in _OURS):
            visited.add(path.resolve())
            yield from _walk(path, visited)


def _in_folder(folder: Path, seen: set[Path]) -> dict[Path, dict[str, str]]:
    files = [SourceFile(path) for path in _walk(folder, {folder.resolve()})]
    known = [file for file in files if file.suffix in _FORMATS]
    seen.update(f.path for f in files if f.suffix in _FORMATS or f.suffix in _OTHER_DATA)
    # Beside other data, a .txt is a README, and OpenSim's files are derived from that data.
    return {f.path: {} for f in [f for f in known if f.suffix not in _LOOSE_SUFFIXES] or known}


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
            expression += f"[{'^' * token.startswith('[!')}{choices}]"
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
