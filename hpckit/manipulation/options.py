"""A task description: which channels play which role, and the scene's geometry."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from hpckit.parameters import Names, Parameters, named_or_described

BuiltIn = Literal["can", "can-1.4", "can-1.5", "lift", "lerobot"]
SECONDS: dict[str | None, float] = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
METRES: dict[str | None, float] = {"m": 1, "cm": 0.01, "mm": 0.001}


class Roles(Parameters):
    """Channels by name, group or pattern. z points up."""

    hand_position: Names | None = None
    """The end effector's x, y and z."""
    hand_orientation: Names | None = None
    """Its quaternion."""
    object_position: Names | None = None
    object_orientation: Names | None = None
    gripper: Names | None = None
    """Its opening, or two fingers whose positions differ by the opening."""
    grasped: Names | None = None
    """Above 0.5 while the object is held. Where there is one, it stands in for the gripper."""
    joints: Names | None = None
    force: Names | None = None
    """At the end effector: its size, or its components."""
    contacts: Names | None = None
    """The number of unwanted contacts. Several channels are added up."""


class Table(Parameters):
    x: tuple[float, float]
    """Its back and front edge."""
    y: tuple[float, float]
    """Its right and left edge."""
    height: float

    @model_validator(mode="after")
    def _has_an_inside(self) -> Self:
        if self.x[0] >= self.x[1] or self.y[0] >= self.y[1]:
            raise ValueError("Give the table's x and y as [least, greatest].")
        return self


class Grasp(Parameters):
    closed_below: float | None = None
    closed_above: float | None = None
    """The gripper's reading at which it counts as closed. Give one of the two."""
    within: PositiveFloat = 0.06
    """A closed gripper holds the object only this near to it."""
    carried: NonNegativeFloat = 0.02
    """A grip that moves the object less than this is a fumble."""
    at_rest: PositiveFloat = 0.02
    """A released object is placed once it stays below this speed."""

    @model_validator(mode="after")
    def _one_threshold(self) -> Self:
        if self.closed_below is not None and self.closed_above is not None:
            raise ValueError("Give closed_below or closed_above, not both.")
        return self


class TaskDescription(Parameters):
    """Maps channels to roles. A feature whose inputs are not all there is left out."""

    version: int = Field(default=1, ge=1, le=1)
    """The version of this format."""
    roles: Roles
    rate: PositiveFloat | None = None
    """Steps a second, for data that has no times."""
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    length_unit: Literal["m", "cm", "mm"] | None = None
    """That of the positions. The table and the grasp's distances are always in metres."""
    angle_unit: Literal["rad", "deg", "unknown"] | None = None
    """That of the joints. A unit that is not given is s, m or rad, unless that is implausible."""
    quaternions: Literal["xyzw", "wxyz"] = "xyzw"
    """Their order, unless a pattern finds channels that are named by axis."""
    table: Table | None = None
    grasp: Grasp = Field(default_factory=Grasp)
    keyframe_seconds: NonNegativeFloat = 0.25
    """How far a keyframe's window reaches to either side of its event."""


if TYPE_CHECKING:
    Task = BuiltIn | TaskDescription | Path
else:
    Task = named_or_described(BuiltIn, TaskDescription)


class FeatureOptions(Parameters):
    task: Task | None = None
    """can, can-1.4, can-1.5, lift or lerobot, or a description or its YAML file. Default: the task
    that the data names."""
