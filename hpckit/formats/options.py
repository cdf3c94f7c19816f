"""How to read users' files."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from hpckit.parameters import Names, Parameters


def _separator(value: Any) -> Any:
    value = "\t" if value in ("\\t", "tab") else value
    if isinstance(value, str) and len(value) != 1:
        raise ValueError(f"A separator is one character, or `tab`, not {value!r}.")
    return value


def _assignments(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [f"{name}={kind}" for name, kind in value.items()]
    return [value] if isinstance(value, str) else value


Assignments = Annotated[
    list[str],
    BeforeValidator(_assignments, json_schema_input_type=str | list[str] | dict[str, str]),
]
"""A mapping, or its items as name=value."""


class TextOptions(Parameters):
    separator: Annotated[str | None, BeforeValidator(_separator)] = None
    """The character between the fields of a text table. Default: detected."""

    encoding: str = "utf-8"
    """The encoding of a text table."""


class ReadOptions(TextOptions):
    id: Names | None = None
    """Columns or path fields that together identify a trajectory. Default: those with usual
    names, such as participant and trial."""

    time: str | None = None
    """The time column. Default: one with a usual name. With "none", rows stay in their order and
    are compared step by step."""

    time_axis: Literal["first", "last"] | None = None
    """Give "last" if time runs along each row: in arrays of (channel, time), as aeon has them,
    or in a table with a row for each trajectory. Default: "first", and data that looks otherwise
    is refused."""

    channels: Names | None = None
    """Channels to keep: names, groups or patterns such as "pos*". Default: all."""

    channel_kinds: Assignments | None = None
    """What channels are, where that is not recognised: heading=degrees 'q*=quaternion'. The
    kinds are degrees, radians, quaternion and number."""

    variables: Names | None = None
    """Side tables with one row for each trial or participant."""

    rename: Names | None = None
    """New names for variables, such as VP=participant."""

    where: Names | None = None
    """Keep the trajectories whose variables meet all of these: 'trial>1' 'group=a,b' 'ok!=no'."""

    align: Names | None = None
    """Streams at other rates, to interpolate onto the first one's times."""

    missing: Literal["error", "interpolate"] = "error"
    """What to do about NaN, infinite and empty values."""

    max_gap: float | None = Field(default=None, ge=0)
    """The longest gap or run of dropped rows to interpolate across, in seconds, or in steps where
    there is no clock. Default: 30 steps, or up to 2 s and a third of the trajectory."""

    na: Names | None = None
    """Further values that mean missing, such as "." or -9999."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark of a text table. Default: detected."""

    time_format: str | None = None
    """How dates in the time column are spelled, such as "%d/%m/%Y %H:%M:%S.%f"."""
