"""Print a command's summary, for a person or as JSON."""

import json
import re
from collections.abc import Mapping
from typing import Any

from hpckit.errors import listing

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def harmless(text: object) -> str:
    """Spell out control characters, so that text from a file cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_text(item)}" for name, item in value.items())
    return listing(map(_text, value), 30) if isinstance(value, list) else str(value)


def _lines(key: str, value: Any) -> list[str]:
    if key == "variables":
        return [f"{name}: {text}" for name, text in value.items()]
    if key == "shape":
        return [" x ".join(map(_text, value))]
    return value if key == "notes" else [_text(value)] * (value != [])


def print_summary(summary: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary))
        return
    width = max(map(len, summary)) + 2
    for key, value in summary.items():
        for number, line in enumerate(_lines(key, value)):
            title = "" if number else key.replace("_", " ")
            print(harmless(f"{title:{width}}{line}"))
