"""What each feature means and needs: Tables 2 and 9 of Lyu et al."""

from typing import NamedTuple

HAND, HAND_TURN, OBJECT, OBJECT_TURN = (
    "hand_position",
    "hand_orientation",
    "object_position",
    "object_orientation",
)
JOINTS, FORCE, CONTACTS, GRASP, TABLE, CLOCK = (
    "joints",
    "force",
    "contacts",
    "grasp",
    "table",
    "clock",
)
CRITERIA = SAFETY, EFFICIENCY, QUALITY = "safety", "efficiency", "quality"
EDGES = "left", "right", "front", "back"


class Scalar(NamedTuple):
    feature: str
    """Which of the paper's eleven it belongs to."""
    unit: str
    needs: tuple[str, ...]
    meaning: str


SCALARS = {
    "collisions": Scalar("collision", "", (CONTACTS,), "The number of spells of contact"),
    **{
        f"distance_{edge}": Scalar(
            "distance", "m", (OBJECT, TABLE), f"The object's least distance from the {edge} edge"
        )
        for edge in EDGES
    },
    "height": Scalar(
        "distance", "m", (OBJECT, TABLE), "The object's greatest height above the table"
    ),
    "force": Scalar("contact force", "N", (FORCE,), "The greatest force at the hand"),
    "speed": Scalar("speed", "m/s", (HAND, CLOCK), "The hand's mean speed"),
    "reach_length": Scalar("path length", "m", (HAND, GRASP), "The hand's path up to the pick-up"),
    "grasp_length": Scalar(
        "path length", "m", (HAND, GRASP), "The hand's path from pick-up to release"
    ),
    "carry_length": Scalar(
        "path length", "m", (OBJECT, GRASP), "The object's path from pick-up to release"
    ),
    "reach_time": Scalar("time", "s", (GRASP, CLOCK), "The time up to the pick-up"),
    "grasp_time": Scalar("time", "s", (GRASP, CLOCK), "The time from pick-up to release"),
    "place_time": Scalar(
        "time", "s", (OBJECT, GRASP, CLOCK), "The time from pick-up until the released object rests"
    ),
    "total_time": Scalar("time", "s", (CLOCK,), "The episode's duration"),
    "power": Scalar("power usage", "rad", (JOINTS,), "How far all the joints turn in all"),
    "speed_smoothness": Scalar(
        "speed smoothness",
        "",
        (HAND, HAND_TURN, CLOCK),
        "The sum of the hand's accelerations. Less is smoother",
    ),
    "trajectory_smoothness": Scalar(
        "trajectory smoothness",
        "rad",
        (HAND,),
        "The sum of the turns in the hand's path. Less is smoother",
    ),
    "orientation": Scalar(
        "orientation",
        "rad",
        (HAND_TURN, OBJECT_TURN),
        "The greatest angle between the object's and the hand's frames",
    ),
    "grasp_offset": Scalar(
        "grasp position",
        "m",
        (HAND, OBJECT, GRASP),
        "The held object's greatest distance from the hand",
    ),
    **{
        f"grasp_{axis}": Scalar(
            "grasp position",
            "m",
            (HAND, OBJECT, GRASP),
            f"The held object's offset from the hand along {axis}, where it is farthest",
        )
        for axis in "xyz"
    },
}

SERIES: dict[str, tuple[str, ...]] = {
    f"{SAFETY}.contacts": (CONTACTS,),
    **{f"{SAFETY}.{name}": (OBJECT, TABLE) for name in (*EDGES, "height")},
    f"{SAFETY}.force": (FORCE,),
    f"{EFFICIENCY}.speed": (HAND, CLOCK),
    **{f"{EFFICIENCY}.hand_{axis}": (HAND,) for axis in "xyz"},
    **{f"{EFFICIENCY}.object_{axis}": (OBJECT,) for axis in "xyz"},
    f"{EFFICIENCY}.power": (JOINTS,),
    f"{QUALITY}.speed_smoothness": (HAND, HAND_TURN, CLOCK),
    f"{QUALITY}.trajectory_smoothness": (HAND,),
    **{f"{QUALITY}.orientation_{a}{b}": (HAND_TURN, OBJECT_TURN) for a in "xyz" for b in "xyz"},
    **{f"{QUALITY}.grasp_{axis}": (HAND, OBJECT) for axis in "xyz"},
}
"""In the order of the columns that the kernel writes."""

EVENTS = {
    "pickup": (GRASP,),
    "release": (GRASP,),
    "highest": (OBJECT, TABLE),
    "nearest_edge": (OBJECT, TABLE),
}
"""The keyframes that an episode has at most once. Each is a variable `<name>_step`."""
