"""Load a user's function by its reference, as in file.py:function."""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import runpy
import secrets
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import xxhash

from hpckit.errors import HpckitError, suggestion


class BrokenCodeError(HpckitError):
    """Unlike an error within one call of a user's function, it casts doubt on all the calls."""


class _Scripts:
    """Runs script files as a new Python process would, so that a notebook sees edits to them."""

    def __init__(self) -> None:
        self._folder: str | None = None
        self._imported_before: set[str] = set()

    def run(self, file: Path) -> dict[str, Any]:
        self._forget_the_last()
        # As when it is run as a script, it may import the files beside it.
        self._folder, self._imported_before = str(file.absolute().parent), set(sys.modules)
        sys.path.append(self._folder)
        importlib.invalidate_caches()
        # Bytecode passes for current after an edit that keeps a file's size and its second.
        setting, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            return runpy.run_path(str(file), run_name=file.stem)
        finally:
            sys.dont_write_bytecode = setting

    def _forget_the_last(self) -> None:
        if self._folder is None:
            return
        for name in sys.modules.keys() - self._imported_before:
            package = name.partition(".")[0]
            file, home = (
                str(getattr(sys.modules[name], "__file__", "")),
                Path(self._folder, package),
            )
            is_helper = file == f"{home}.py" or Path(file).is_relative_to(home)
            if is_helper and package != "hpckit" and not file.endswith(".so"):
                del sys.modules[name]
        with contextlib.suppress(ValueError):
            del sys.path[-1 - sys.path[::-1].index(self._folder)]


_SCRIPTS, _LOADING = _Scripts(), threading.RLock()


def _digest_of_file(reference: str) -> str:
    place = reference.rpartition(":")[0]
    return xxhash.xxh3_64_hexdigest(Path(place).read_bytes()) if place.endswith(".py") else ""


@functools.lru_cache(8)
def _imported(reference: str, digest: str, run: str) -> Any:
    """A process loads a function once for each `run`, from a file that must have this `digest`."""
    if _digest_of_file(reference) != digest:
        raise BrokenCodeError(f"{reference} was edited during the run. Run it again.")
    place, _, name = reference.rpartition(":")
    if not place:
        raise HpckitError(
            f"Name a function as file.py:function or module:function, not {reference!r}."
        )
    try:
        if place.endswith(".py"):
            names = _SCRIPTS.run(Path(place))
        else:
            names = vars(importlib.import_module(place))
    except Exception as error:
        raise BrokenCodeError(f"{place} does not load. {explained(error)}") from error
    if not callable(names.get(name)):
        raise HpckitError(
            f"{place} has no function {name!r}. "
            f"{suggestion(name, filter(lambda n: inspect.isfunction(names[n]), names))}"
        )
    return names[name]


def explained(error: Exception) -> str:
    """With the place where it was raised."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{type(error).__name__}: {error!s:.300} ({Path(last.filename).name}, line {last.lineno})"
    )


def located(reference: str, absolute: Callable[[str], str]) -> str:
    """The reference with its file's path, if it has one, made absolute."""
    file, _, function = reference.rpartition(":")
    return f"{absolute(file)}:{function}" if file.endswith(".py") or "$" in file else reference


@dataclasses.dataclass(frozen=True)
class UserFunction:
    """It travels to workers as its reference, and each loads it."""

    reference: str | Callable[..., Any]
    _run: str = dataclasses.field(default_factory=lambda: secrets.token_hex(8))

    @functools.cached_property
    def _file_digest(self) -> str:
        return "" if callable(self.reference) else _digest_of_file(self.reference)

    @property
    def function(self) -> Any:
        if callable(self.reference):
            return self.reference
        with _LOADING:
            return _imported(self.reference, self._file_digest, self._run)

    @property
    def name(self) -> str:
        if callable(self.reference):
            return getattr(self.reference, "__name__", type(self.reference).__name__)
        return Path(self.reference).name

    def require_takes(self, arguments: int, parameters: Mapping[str, Any]) -> None:
        try:
            inspect.signature(self.function).bind(*[None] * arguments, **parameters)
        except TypeError as error:
            raise HpckitError(f"{self.name} cannot take these parameters: {error}.") from None
