"""Find a dataset's task description, and the channels that play its roles."""

import dataclasses
import importlib.resources
import json
from pathlib import Path
from typing import Self, get_args

import numpy as np

from hpckit.documents import read_document
from hpckit.errors import HpckitError, listing
from hpckit.manipulation.definitions import (
    CLOCK,
    GRASP,
    HAND,
    HAND_TURN,
    OBJECT,
    OBJECT_TURN,
    TABLE,
)
from hpckit.manipulation.options import BuiltIn, TaskDescription
from hpckit.store import names
from hpckit.store.trajectories import Trajectories

_WIDTHS = {
    HAND: [3],
    OBJECT: [3],
    HAND_TURN: [4],
    OBJECT_TURN: [4],
    "gripper": [1, 2],
    "grasped": [1],
    "force": [1, 2, 3],
}
_ENVIRONMENTS = {"PickPlaceCan": "can", "PickPlaceCans": "can", "Lift": "lift"}
_BELOW_THE_TABLE = 0.3


def _built_in(name: str | None, episodes: Trajectories) -> str:
    environment = json.loads(episodes.attrs.get("env_args", "{}"))
    name = name or _ENVIRONMENTS.get(environment.get("env_name"))
    if not name and names.matching("observation.state", episodes.channels):
        return "lerobot"
    if not name:
        raise HpckitError(
            "This data's task is not one that hpckit knows. Describe its channels in a YAML file "
            f"for --task, or name one of: {listing(get_args(BuiltIn))}."
        )
    if name != "can":
        return name
    if not environment:
        raise HpckitError(
            "The data does not give its robosuite version. Use --task can-1.4 or can-1.5."
        )
    # Files from before 1.4 do not record a version.
    is_new = names.natural_key(environment.get("env_version") or "1") >= names.natural_key("1.5")
    return "can-1.5" if is_new else "can-1.4"


@dataclasses.dataclass(frozen=True)
class Cast:
    """A task description as it applies to one dataset."""

    name: str
    task: TaskDescription
    channels: dict[str, list[str]]
    """Those of each role that the data has."""
    seconds_per_unit: float
    """Zero if there is no clock."""

    @classmethod
    def of(cls, episodes: Trajectories, task: str | Path | TaskDescription | None) -> Self:
        is_ours = task is None or isinstance(task, str)
        if task is None or isinstance(task, str):
            name = _built_in(task, episodes)
            task = Path(str(importlib.resources.files(__package__) / f"tasks/{name}.yaml"))
        name = task.stem if isinstance(task, Path) else "described"
        task = read_document(task.expanduser(), TaskDescription) if isinstance(task, Path) else task

        channels = {}
        for role, requests in task.roles:
            # A built-in task lists all that may be there. In one's own, a miss is a typing error.
            if not requests or (
                is_ours and not all(names.matching(r, episodes.channels) for r in requests)
            ):
                continue
            channels[role] = found = names.chosen(requests, episodes.channels)
            if len(found) not in _WIDTHS.get(role, [len(found)]):
                raise HpckitError(
                    f"The role {role} takes {' or '.join(map(str, _WIDTHS[role]))} channel(s), and "
                    f"{listing(requests)} gives {len(found)}: {listing(found)}."
                )
            if role in (HAND_TURN, OBJECT_TURN) and task.quaternions == "wxyz":
                found.append(found.pop(0))
        if not channels:
            raise HpckitError(
                f"The data has none of the channels of the task {name}. "
                f"It has: {listing(episodes.channels)}."
            )
        unit = episodes.attrs.get("seconds_per_time_unit") or (1 / task.rate if task.rate else 0)
        return cls(name, task, channels, unit)

    @property
    def inputs(self) -> set[str]:
        grasp = self.task.grasp
        closes = "gripper" in self.channels and (grasp.closed_below, grasp.closed_above) != (
            None,
            None,
        )
        more = {
            GRASP: closes or "grasped" in self.channels,
            TABLE: self.task.table,
            CLOCK: self.seconds_per_unit,
        }
        return {*self.channels, *(name for name, there in more.items() if there)}

    def played(self, batch: Trajectories) -> dict[str, np.ndarray]:
        """Read each role (step, channel). An absent one stands still, and is never reported."""
        batch = batch.with_channels(
            list(dict.fromkeys(c for own in self.channels.values() for c in own))
        )
        batch.require_finite(values := batch.values())
        roles = {
            role: values.take([batch.channels.index(name) for name in own], axis=1)
            for role, own in self.channels.items()
        }
        self._check(batch, roles)
        still = {role: np.zeros(_WIDTHS.get(role, [1])[0]) for role, _ in self.task.roles}
        still[HAND_TURN][3] = still[OBJECT_TURN][3] = 1
        return {
            role: roles[role] if role in roles else np.tile(row, (len(values), 1))
            for role, row in still.items()
        }

    def _check(self, batch: Trajectories, roles: dict[str, np.ndarray]) -> None:
        """The wrong columns would otherwise give plausible numbers."""
        remedy = f"Check the channels in the task description ({self.name})."
        for role in roles.keys() & {HAND_TURN, OBJECT_TURN}:
            if (wrong := abs(np.einsum("ij,ij->i", roles[role], roles[role]) - 1) > 0.2).any():
                name, step = batch.locate(int(wrong.argmax()))
                raise HpckitError(
                    f"Trajectory {name!r}, step {step}: the {role} is not a unit "
                    f"quaternion. {remedy}"
                )
        if self.task.table and OBJECT in roles:
            depth = self.task.table.height - np.maximum.reduceat(
                roles[OBJECT][:, 2], batch.offsets[:-1]
            )
            if depth.max() > _BELOW_THE_TABLE:
                raise HpckitError(
                    f"Trajectory {batch.ids[depth.argmax()]!r}: the object is always "
                    f"{depth.max():.2f} m or more below the table. {remedy}"
                )
