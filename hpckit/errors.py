"""The error that hpckit raises for bad input, and the wording that its messages share."""

import difflib
import errno
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class HpckitError(ValueError):
    """A mistake that the user can fix. The message names the cause and the remedy."""


def printable(text: object) -> str:
    """Spell out control characters, so that text from a file cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def listing(names: Iterable[object], limit: int = 12) -> str:
    shown = [str(name) for name in names]
    rest = f", ... ({len(shown):,} in all)" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or else lists them."""
    known = list(choices)
    if nearest := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {listing(known)}." if known else "There are none."


def missing_extra(what: str, extra: str) -> HpckitError:
    return HpckitError(
        f"{what} needs the {extra} extra. Install hpckit again with it, as in pip install "
        f"'PATH[{extra}]', where PATH is its folder or its wheel."
    )


def value_text(value: object) -> str:
    """A value of a summary, for a person."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, Mapping):
        # "1 20, 2 35" would not say which is the name.
        mark = ":" * any(str(name)[-1:].isdigit() for name in value)
        return ", ".join(f"{name}{mark} {value_text(item)}" for name, item in value.items())
    return listing(map(value_text, value), 30) if isinstance(value, list) else str(value)


def size_text(size: float) -> str:
    for unit in "B", "kB", "MB", "GB", "TB":
        if size < 1000 or unit == "TB":
            break
        size /= 1000
    return f"{size:,.0f} {unit}" if size >= 100 or unit == "B" else f"{size:.1f} {unit}"


@contextmanager
def explained_os_errors() -> Iterator[None]:
    """Turn what the operating system refuses into an `HpckitError`. Also a decorator."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            where = f" at {error.filename}" if error.filename else ""
            raise HpckitError(
                f"The disk is full{where} ({error.strerror}). Free some space, for the output and "
                "in TMPDIR, and run the same command again. Finished work is kept."
            ) from error
        where = f"{error.filename}: " if error.filename else ""
        raise HpckitError(f"{where}{error.strerror or error}.") from error
