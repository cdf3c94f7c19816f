"""Find a dataset's task description, and the channels that play its roles."""

import dataclasses
import importlib.resources
import itertools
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
    JOINTS,
    OBJECT,
    OBJECT_TURN,
    TABLE,
)
from hpckit.manipulation.options import METRES, SECONDS, BuiltIn, TaskDescription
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
_BELOW_THE_TABLE, _FARTHEST = 0.3, 20


def _environment(episodes: Trajectories) -> dict:
    return json.loads(episodes.attrs.get("env_args", "{}"))


def known_task(episodes: Trajectories) -> str | None:
    name = _ENVIRONMENTS.get(_environment(episodes).get("env_name", ""))
    return name or ("lerobot" if names.matching("observation.state", episodes.channels) else None)


def _built_in(name: str | None, episodes: Trajectories) -> str:
    environment, name = _environment(episodes), name or known_task(episodes)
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


def _columns(
    role: str, requests: list[str], known: list[str], steady: list[str], task: TaskDescription
) -> list[str]:
    """In the order x, y, z, w. A list's order holds, and a pattern's follows the axes' names."""
    found = names.chosen(requests, known)
    if len(found) not in _WIDTHS.get(role, [len(found)]):
        raise HpckitError(
            f"The role {role} takes {' or '.join(map(str, _WIDTHS[role]))} channel(s), and "
            f"{listing(requests)} gives {len(found)}: {listing(found)}."
        )
    if len(names.split_lists(requests, known)) < len(found):
        start = sum(
            1
            for _ in itertools.takewhile(
                lambda letters: len(set(letters)) == 1, zip(*found, strict=False)
            )
        )
        by_axis = {name[start : start + 1].lower(): name for name in found}
        if by_axis.keys() == set("xyzw"[: len(found)]):
            return [by_axis[axis] for axis in "xyzw"[: len(found)]]
        found = sorted(found, key=names.natural_key) if set(found) & set(steady) else found
    is_shifted = role in (HAND_TURN, OBJECT_TURN) and task.quaternions == "wxyz"
    return [*found[1:], found[0]] if is_shifted else found


@dataclasses.dataclass(frozen=True)
class Cast:
    """A task description as it applies to one dataset."""

    name: str
    task: TaskDescription
    channels: dict[str, list[str]]
    """Those of each role that the data has."""
    steady: list[str]
    """Those among them that are per-trajectory variables."""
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

        # A reader takes a column that never changes within an episode for a variable.
        steady = [name for name, values in episodes.variables.items() if values.dtype.kind in "iuf"]
        known, channels = [*episodes.channels, *steady], {}
        for role, requests in task.roles:
            # A built-in task lists all that may be there. In a user's, a miss is a typing error.
            if requests and not (is_ours and not all(names.matching(r, known) for r in requests)):
                channels[role] = _columns(role, requests, known, steady, task)
        if not channels:
            raise HpckitError(
                f"The data has none of the channels of the task {name}. It has: "
                f"{listing(episodes.channels)}."
            )
        clock = episodes.attrs.get("seconds_per_time_unit")
        unit = SECONDS.get(task.time_unit, clock) if clock else 1 / task.rate if task.rate else 0
        used = {name for columns in channels.values() for name in columns}
        return cls(name, task, channels, [name for name in steady if name in used], unit)

    @property
    def inputs(self) -> set[str]:
        thresholds = {self.task.grasp.closed_below, self.task.grasp.closed_above} - {None}
        closes = "gripper" in self.channels and thresholds
        more = {
            GRASP: closes or "grasped" in self.channels,
            TABLE: self.task.table,
            CLOCK: self.seconds_per_unit,
        }
        return {*self.channels, *(name for name, there in more.items() if there)}

    def played(self, batch: Trajectories) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Read each role (step, channel) in metres and radians, and the seconds from each start.

        A role that is absent stands still, and is never reported.
        """
        steady = (batch.variables[name].repeat(batch.lengths) for name in self.steady)
        values = np.column_stack([batch.values(), *steady]) if self.steady else batch.values()
        known = [*batch.channels, *self.steady]
        times, roles = batch.times(), {}
        for role, columns in self.channels.items():
            roles[role] = values.take([known.index(name) for name in columns], axis=1)
            batch.replace(channels=tuple(columns)).require_finite(roles[role])
        if self.task.length_unit not in (None, "m"):
            roles |= {
                role: roles[role] * METRES[self.task.length_unit]
                for role in roles.keys() & {HAND, OBJECT}
            }
        if JOINTS in roles and self.task.angle_unit == "deg":
            roles[JOINTS] = np.radians(roles[JOINTS])
        times = (times - times[batch.offsets[:-1]].repeat(batch.lengths)) * (
            self.seconds_per_unit or 1
        )
        self._check(batch, roles, times)

        for role in (role for role, _ in self.task.roles if role not in roles):
            row = (
                [0, 0, 0, 1.0]
                if role in (HAND_TURN, OBJECT_TURN)
                else [0.0] * _WIDTHS.get(role, [1])[0]
            )
            roles[role] = np.tile(row, (len(times), 1))
        return roles, times

    def _check(self, batch: Trajectories, roles: dict[str, np.ndarray], times: np.ndarray) -> None:
        """The wrong columns or units would otherwise give plausible numbers."""
        task = self.task

        def refuse(rows: np.ndarray, fault: str, key: str) -> None:
            if rows.any():
                name, step = batch.locate(int(np.argwhere(rows)[0, 0]))
                raise HpckitError(
                    f"Trajectory {name!r}, step {step}: {fault}. Set or check `{key}` in the task "
                    f"description ({self.name})."
                )

        for role in roles.keys() & {HAND_TURN, OBJECT_TURN}:
            squares = np.einsum("ij,ij->i", roles[role], roles[role])
            refuse(abs(squares - 1) > 0.2, f"the {role} is not a unit quaternion", role)
        for role in roles.keys() & {HAND, OBJECT} if task.length_unit is None else ():
            refuse(
                abs(roles[role]) > _FARTHEST,
                f"the {role} is over {_FARTHEST} m away",
                "length_unit",
            )
        if JOINTS in roles and task.angle_unit is None:
            refuse(
                abs(roles[JOINTS]) > 4 * np.pi, "a joint is over two turns in radians", "angle_unit"
            )
        if (
            task.time_unit is None
            and self.seconds_per_unit
            and self.seconds_per_unit * (task.rate or 0) != 1
        ):
            ends = batch.offsets[1:] - 1
            slow = (times[ends] >= batch.lengths - 1) & (batch.lengths > 2)
            refuse(slow.repeat(batch.lengths), "the steps are a second or more apart", "time_unit")
        if task.table and OBJECT in roles:
            tops = np.maximum.reduceat(roles[OBJECT][:, 2], batch.offsets[:-1])
            sunk = (task.table.height - tops > _BELOW_THE_TABLE).repeat(batch.lengths)
            refuse(sunk, "the object is always far below the table", OBJECT)
