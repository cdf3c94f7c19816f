"""A study's design: a function of a random generator and parameters that runs one replicate."""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import math
import numbers
import runpy
import secrets
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from hpckit.errors import HpckitError, listing, suggestion
from hpckit.studies.options import BUILT_IN
from hpckit.version import VERSION

EFFECT, PVALUE = "effect:", "pvalue:"
"""A replicate is a flat mapping of numbers. A test is two of them, named with these prefixes."""


class MalformedError(HpckitError):
    """Unlike an error within a replicate, it casts doubt on all the others."""


class _Scripts:
    """Runs design files as a new Python process would, so that a notebook sees edits to them."""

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
    """A process loads a design once for each `run`, from a file that must have this `digest`."""
    if _digest_of_file(reference) != digest:
        raise MalformedError(f"{reference} was edited during the run. Run the study again.")
    if reference in BUILT_IN:
        return importlib.import_module(f"hpckit.studies.{reference}").design
    place, _, name = reference.rpartition(":")
    if not place:
        raise HpckitError(
            f"A design is one of {listing(BUILT_IN)}, or file.py:function, or module:function, and "
            f"not {reference!r}."
        )
    try:
        if place.endswith(".py"):
            names = _SCRIPTS.run(Path(place))
        else:
            names = vars(importlib.import_module(place))
    except Exception as error:
        raise MalformedError(f"The design {place} does not load. {explained(error)}") from error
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


@dataclasses.dataclass(frozen=True)
class Design:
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

    def digest(self) -> str:
        """Of the file that defines it, since it may call anything there."""
        if self.reference in BUILT_IN or self._file_digest:
            return self._file_digest or VERSION
        import cloudpickle

        try:
            code = inspect.getsource(inspect.getmodule(self.function) or self.function).encode()
        except (OSError, TypeError):
            code = b""
        # A closure or a partial is more than its file. A plain function pickles as its name.
        is_plain = inspect.isfunction(self.function) and code and not self.function.__closure__
        return xxhash.xxh3_64_hexdigest(
            code + (b"" if is_plain else cloudpickle.dumps(self.function))
        )

    def check(self, parameters: Mapping[str, Any]) -> None:
        try:
            inspect.signature(self.function).bind(None, **parameters)
        except TypeError as error:
            raise HpckitError(
                f"The design {self.name} cannot take these parameters: {error}."
            ) from None
        getattr(self.function, "check", lambda **_: None)(**parameters)

    def replicate(self, key: list[int], parameters: Mapping[str, Any]) -> dict[str, float]:
        returned, flat = self.function(np.random.default_rng(key), **parameters), {}
        advice = "A design returns a dict of numbers and of (effect, p-value) pairs."
        if not isinstance(returned, Mapping) or not returned:
            raise MalformedError(f"{self.name} returned {returned!r:.80}. {advice}")
        for name, value in returned.items():
            if isinstance(value, numbers.Real | np.bool_):
                flat[str(name)] = float(value)
                continue
            try:
                effect, pvalue = map(float, value)
            except (TypeError, ValueError):
                pvalue = math.inf
            if pvalue < 0 or pvalue > 1:
                raise MalformedError(f"{self.name} returned {value!r:.80} as {name!r}. {advice}")
            flat |= {f"{EFFECT}{name}": effect, f"{PVALUE}{name}": pvalue}
        return flat


def nested(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Turn names like `learners.form` into mappings."""
    whole: dict[str, Any] = {}
    for name, value in sorted(parameters.items()):
        *outer, last = name.split(".")
        place = whole
        for key in outer:
            place[key] = dict(place[key]) if isinstance(place.get(key), Mapping) else {}
            place = place[key]
        place[last] = value
    return whole
