"""One file of a source, which may be compressed."""

import bz2
import dataclasses
import functools
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hpckit.errors import HpckitError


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
    """What its path gives for each {field} of a pattern."""
    is_named_alone: bool = False
    """Whether it is the whole source, and no member of a folder, a pattern or a list."""

    @functools.cached_property
    def suffix(self) -> str:
        return uncompressed(self.path).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the decompressed bytes. What goes wrong in reading them names the file."""
        opener = _DECOMPRESSORS.get(self.path.suffix.lower(), lambda path: path.open("rb"))
        with unreadable(self.path), opener(self.path) as stream:
            yield stream


@contextmanager
def unreadable(path: Path) -> Iterator[None]:
    """Turn a parser's error into one that names this file."""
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


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path
