"""A study's design: a function of a random generator and parameters that runs one replicate."""

import importlib
import inspect
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import xxhash

from hpckit.analysis.user_code import BrokenCodeError, UserFunction
from hpckit.errors import HpckitError, listing
from hpckit.studies.options import BUILT_IN
from hpckit.version import VERSION

EFFECT, PVALUE = "effect:", "pvalue:"
"""A replicate is a flat mapping of numbers. A test is two of them, named with these prefixes."""


class Design(UserFunction):
    @property
    def function(self) -> Any:
        if self.reference in BUILT_IN:
            return importlib.import_module(f"hpckit.studies.{self.reference}").design
        if isinstance(self.reference, str) and ":" not in self.reference:
            raise HpckitError(
                f"A design is one of {listing(BUILT_IN)}, or file.py:function, or module:function, "
                f"and not {self.reference!r}."
            )
        return super().function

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
        self.require_takes(1, parameters)
        getattr(self.function, "check", lambda **_: None)(**parameters)

    def replicate(self, key: list[int], parameters: Mapping[str, Any]) -> dict[str, float]:
        returned, flat = self.function(np.random.default_rng(key), **parameters), {}
        advice = "A design returns a dict of numbers and of (effect, p-value) pairs."
        if not isinstance(returned, Mapping) or not returned:
            raise BrokenCodeError(f"{self.name} returned {returned!r:.80}. {advice}")
        for name, value in returned.items():
            if isinstance(value, numbers.Real | np.bool_):
                flat[str(name)] = float(value)
                continue
            try:
                effect, pvalue = map(float, value)
            except (TypeError, ValueError):
                pvalue = math.inf
            if pvalue < 0 or pvalue > 1:
                raise BrokenCodeError(f"{self.name} returned {value!r:.80} as {name!r}. {advice}")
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
