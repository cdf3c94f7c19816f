"""Match, order and select the names that people give to columns, channels and trials."""

import fnmatch
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from hpckit.errors import HpckitError, suggestion

_DIGITS = re.compile(r"([0-9]+)")
ID_SUFFIX = r"(_?(id|index|idx|no|nr|num|number))?"
PERSON_WORDS = "participant|subject|subj|pid"
_OTHER_PEOPLE = "person|sub|ppt|patient|user|child|athlete|player|learner|student|volunteer"
_NOT_PEOPLE = (
    "file|session|block|day|week|visit|period|phase|group|cohort|arm|site|condition|treatment|task"
    "|policy|algorithm|method|model|mode|env|environment|dataset|split"
)
TRIAL_WORDS = "trial|episode|demo|run|rep|repetition"


class UnknownNameError(HpckitError):
    """An option names a column or a channel that this source lacks."""


def cleaned(text: object) -> str:
    """Drop the differences that nobody can see: outer spaces and how accents are composed."""
    return unicodedata.normalize("NFC", str(text)).strip(" \t\r\n\0\xa0\ufeff")


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", folded(name)).strip("_")


def usual(variables: Iterable[str], words: str) -> str | None:
    """The variable with the earliest of these usual names, such as `subject` or `Subject ID`."""
    spelled = {plain(name): name for name in variables}
    patterns = (re.compile(f"{word}({ID_SUFFIX}|_?code|_?name)") for word in words.split("|"))
    return next(
        (spelled[n] for pattern in patterns for n in filter(pattern.fullmatch, spelled)), None
    )


def person_variable(variables: Collection[str], id_columns: Sequence[str] = ()) -> str | None:
    """One with a usual name for people, or else the outermost part of the ids."""
    outer = [
        name for name in id_columns[:-1] if name in variables and not usual([name], _NOT_PEOPLE)
    ]
    return usual(variables, f"{PERSON_WORDS}|{_OTHER_PEOPLE}") or next(iter(outer), None)


def trial_variable(variables: Iterable[str]) -> str | None:
    return usual(variables, TRIAL_WORDS)


def natural_key(text: str) -> tuple:
    """Sort trial_2 before trial_10."""
    parts: list = _DIGITS.split(text.casefold())
    parts[1::2] = [(len(digits), digits) for digits in (p.lstrip("0") for p in parts[1::2])]
    return tuple(parts), text


def find(name: str, choices: Iterable[str]) -> str | None:
    """The choice spelled `name`, or else the only one that differs from it in letter case."""
    known = list(choices)
    if name in known:
        return name
    alike = [choice for choice in known if folded(choice) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def require(name: str, choices: Iterable[str], what: str) -> str:
    known = list(choices)
    if (found := find(name, known)) is None:
        raise UnknownNameError(f"There is no {what} {name!r}. {suggestion(name, known)}")
    return found


def matching(request: str, channels: Sequence[str]) -> list[str]:
    """The channels that a name, a group, a pattern or a comma-separated list of them stands for.

    The group `pos` holds `pos.0` and `pos.1`, and `elbow` is short for `state.elbow`.
    """
    if (found := find(request, channels)) is not None:
        return [found]
    if "," in request:
        return [name for part in request.split(",") for name in matching(part, channels)]
    wanted = folded(request)
    return [
        name
        for name in channels
        if folded(name).startswith(f"{wanted}.")
        or folded(name).endswith(f".{wanted}")
        or fnmatch.fnmatchcase(folded(name), wanted)
    ]


def offered(requests: Sequence[str], channels: Sequence[str]) -> list[str]:
    """The channels that `requests` match, in the order asked for. At least one must match."""
    found = [name for request in requests for name in matching(request, channels)]
    return list(dict.fromkeys(found)) or chosen(requests, channels)


def chosen(requests: Sequence[str], channels: Sequence[str]) -> list[str]:
    """Like `offered`, but every request must match."""
    for request in split_lists(requests, channels):
        if not matching(request, channels):
            raise UnknownNameError(
                f"There is no channel {request!r}. {suggestion(request, channels)}"
            )
    if not requests:
        raise HpckitError("The list of channels is empty. Leave it out to use them all.")
    return offered(requests, channels)


def split_lists(requests: Iterable[str], choices: Sequence[str]) -> list[str]:
    """Split "a,b" in two, unless that is itself one of the choices."""
    return [
        part.strip()
        for request in requests
        for part in ([request] if find(request, choices) else request.split(","))
    ]


def element_names(name: str, array_shape: Sequence[int]) -> list[str]:
    """The channel names of an array (time,) or (time, element)."""
    return [name] if len(array_shape) == 1 else [f"{name}.{k}" for k in range(array_shape[1])]
