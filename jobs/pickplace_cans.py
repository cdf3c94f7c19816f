# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = [
#     "h5py==3.16.0",
#     "imageio-ffmpeg==0.8.2",
#     "mujoco==3.3.7",
#     "numba==0.68.1",
#     "numpy==1.26.4",
#     "opencv-python-headless==4.11.0.86",
#     "robosuite==1.5.2",
#     "scipy==1.17.1",
# ]
#
# [tool.uv]
# # robosuite asks for these to drive windows and keyboards. They need libGL and a C compiler.
# override-dependencies = ["opencv-python; os_name == 'none'", "pynput; os_name == 'none'"]
# ///
"""Record PickPlaceCans in robosuite, or add contacts, forces and videos to a robomimic file."""

from __future__ import annotations

import argparse
import ctypes.util
import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

RATE = 20
MAX_STEPS = 8 * RATE
SETTLING_STEPS = 5  # of unbroken success, so that a can that bounces out does not count
MAX_ATTEMPTS = 100
TABLES_LOW, TABLES_HIGH = (-0.095, -0.495), (0.295, 0.525)  # the rectangle around both bins
CAN_STANDING_Z = 0.86
DROP_POINT = np.array([0.175, 0.365])  # short of the compartment's centre, which is out of reach
PARKED_BEYOND = 3.0  # metres; robosuite throws the objects that a task does not use far away
FULL_ACTION = np.array([0.1, 0.1, 0.1, 0.5, 0.5, 0.5])  # metres and radians
TARGET = "Can_main"

Arrays = dict[str, np.ndarray]


class BadInput(Exception):
    """A problem that the user can fix, shown without a traceback."""


@dataclass(frozen=True)
class Operator:
    """A scripted style. Lengths are in metres, and each episode draws from the ranges."""

    pace: tuple[float, float]  # the largest share of a full action
    lift: tuple[float, float]  # of the carried can; the walls and the other cans are 0.08 high
    drop: tuple[float, float]  # how far the released can falls
    corner: float  # how near a waypoint is near enough
    aim_error: float
    tremor: float
    detour: float
    pause_steps: int
    avoids_neighbours: bool


OPERATORS = {
    "careful": Operator((0.4, 0.6), (0.13, 0.17), (0.005, 0.01), 0.02, 0.001, 0.005, 0.01, 0, True),
    "brisk": Operator((0.8, 1.0), (0.12, 0.2), (0.01, 0.04), 0.05, 0.004, 0.02, 0.02, 0, True),
    "hesitant": Operator((0.6, 0.8), (0.11, 0.2), (0.0, 0.03), 0.04, 0.006, 0.06, 0.04, 8, True),
    "sweeping": Operator((0.7, 1.0), (0.2, 0.33), (0.03, 0.1), 0.07, 0.006, 0.04, 0.13, 0, False),
    "careless": Operator((0.6, 1.0), (0.05, 0.1), (0.03, 0.08), 0.06, 0.012, 0.08, 0.06, 0, False),
}


def import_simulator() -> None:
    """Import late: it takes seconds, and the choice of renderer must come first."""
    global mujoco, robosuite, Rotation
    if ctypes.util.find_library("OSMesa"):
        os.environ.setdefault("MUJOCO_GL", "osmesa")
    elif sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")
    logging.disable(logging.WARNING)  # robosuite warns of optional packages that we do not use
    try:
        import mujoco
        import robosuite
        from scipy.spatial.transform import Rotation
    except (ImportError, AttributeError, RuntimeError) as error:  # the last two: no OpenGL
        raise BadInput(
            f"cannot load the simulator ({error}). Start this script with `uv run`, on a machine "
            "that has OSMesa or EGL (Debian's libosmesa6)."
        ) from error


def make_environment() -> tuple[Any, dict[str, Any]]:
    """robosuite's Can task with five more cans in the first bin, and its `env_args`."""
    from robosuite.environments.manipulation.pick_place import PickPlace
    from robosuite.models.objects import CanObject

    class PickPlaceCans(PickPlace):
        def _construct_visual_objects(self) -> None:
            self.visual_objects = []

        def _construct_objects(self) -> None:
            self.objects = [CanObject("Can"), *(CanObject(f"Other{n}") for n in range(5))]
            for other in self.objects[1:]:  # so that the target is the only red can
                for geom in other.get_obj().iter("geom"):
                    geom.attrib.pop("material", None)
                    geom.set("rgba", "0.35 0.5 0.7 1")

        def _check_success(self) -> bool:
            can, hand = self.sim.data.get_body_xpos(TARGET), self.robots[0].eef_site_id["right"]
            let_go = np.linalg.norm(self.sim.data.site_xpos[hand] - can) > 0.0424  # as in Can
            return bool(let_go) and not self.not_in_bin(can, self.object_to_id["can"])

        def reward(self, action: np.ndarray | None = None) -> float:
            return float(self._check_success())

        def _update_observables(self, force: bool = False) -> None:
            """Skipped for speed: `Scene` reads the simulator once a step."""

    controllers = robosuite.load_composite_controller_config(robot="Panda")
    controllers["body_parts"]["right"] |= {
        "output_max": FULL_ACTION.tolist(),
        "output_min": (-FULL_ACTION).tolist(),
    }
    kwargs = {"robots": ["Panda"], "controller_configs": controllers, "control_freq": RATE}
    kwargs |= dict.fromkeys(["hard_reset", "has_offscreen_renderer", "use_camera_obs"], False)
    env_args = {"env_name": "PickPlaceCans", "env_version": robosuite.__version__, "type": 1}
    env_args["env_kwargs"] = json.loads(json.dumps(kwargs))  # robosuite adds objects to its own
    return PickPlaceCans(**kwargs), env_args


class Scene:
    """Reads a simulation of one Panda arm. Names are matched loosely: they vary by version."""

    def __init__(self, sim: Any, target: str) -> None:
        self.sim, self.model, self.data = sim, sim.model._model, sim.data._data
        model = self.model
        self.grip_site = self.find("site", r"gripper0.*_grip_site")
        self.force_sensor = self.find("sensor", r"gripper0.*_force_ee")
        self.fingers = [self.find("body", f"gripper0.*_{s}finger") for s in ("left", "right")]
        self.finger_joints = [self.find("joint", f"gripper0.*_finger_joint{n}") for n in (1, 2)]
        self.arm_joints = [self.find("joint", f"robot0_joint{n}") for n in range(1, 8)]
        self.target = self.find("body", re.escape(target))
        self.loose = set(model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE])
        # Parts with no joint between them, such as a finger and its pad, are one body.
        moving = model.body_weldid[model.geom_bodyid]
        self.body_of_geom = np.where(moving > 0, moving, model.geom_bodyid)
        self.floors = set(np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE))
        # A table's or bin's floor is its widest collision box; the others are walls.
        footprints = model.geom_size[:, 0] * model.geom_size[:, 1] * (model.geom_contype > 0)
        for body in range(model.nbody):
            if re.fullmatch(r"table|bin\d", model.body(body).name):
                self.floors.add(np.argmax(footprints * (model.geom_bodyid == body)))

    def find(self, kind: str, pattern: str) -> int:
        for name in getattr(self.sim.model, f"{kind}_names"):
            if re.fullmatch(pattern, name or ""):
                return getattr(self.model, kind)(name).id
        raise BadInput(f"the scene has no {kind} named like {pattern}.")

    def set_state(self, state: np.ndarray) -> None:
        self.sim.set_state_from_flattened(state)
        self.sim.forward()

    def force(self) -> np.ndarray:
        return self.data.sensor(self.force_sensor).data.copy()

    def touches(self) -> Arrays:
        pairs, holding, fingers = set(), set(), set(self.fingers)
        for geoms, position in zip(self.data.contact.geom, self.data.contact.pos, strict=True):
            bodies = frozenset(self.body_of_geom[geoms])
            resting = not self.floors.isdisjoint(geoms) and not self.loose.isdisjoint(bodies)
            if bodies - fingers == {self.target}:
                holding |= bodies & fingers
            elif not (resting or bodies == fingers or np.hypot(*position[:2]) > PARKED_BEYOND):
                pairs.add(bodies)
        return {"contacts": np.array([len(pairs)]), "grasped": np.array([int(holding == fingers)])}

    def observe(self) -> Arrays:
        position = self.data.site_xpos[self.grip_site].copy()
        hand = Rotation.from_quat(self.data.body("robot0_right_hand").xquat, scalar_first=True)
        can_position = self.data.xpos[self.target]
        can = Rotation.from_quat(self.data.xquat[self.target], scalar_first=True)
        relative = hand.inv().apply(can_position - position), (hand.inv() * can).as_quat(True)
        return self.touches() | {
            "robot0_eef_pos": position,
            "robot0_eef_quat": hand.as_quat(),
            "robot0_eef_force": self.force(),
            "robot0_gripper_qpos": self.data.qpos[self.model.jnt_qposadr[self.finger_joints]],
            "robot0_joint_pos": self.data.qpos[self.model.jnt_qposadr[self.arm_joints]],
            "object": np.concatenate([*relative, can_position, can.as_quat()]),
        }

    def film(self, states: np.ndarray, path: Path, size: int, rate: int) -> None:
        import imageio_ffmpeg

        shown = mujoco.MjvOption()
        shown.geomgroup[0] = shown.sitegroup[:] = 0  # collision shapes and markers
        self.model.vis.global_.offwidth = self.model.vis.global_.offheight = size
        camera = self.find("camera", "frontview")
        options = ["-crf", "25", "-threads", "1", "-movflags", "+faststart", "-f", "mp4"]
        video = imageio_ffmpeg.write_frames(
            str(path), (size, size), fps=rate, quality=None, output_params=options
        )  # H.264 in yuv420p by default
        try:
            renderer = mujoco.Renderer(self.model, size, size)
        except Exception as error:  # each OpenGL backend fails in its own way
            raise BadInput(f"cannot render ({error}). Use OSMesa, with MUJOCO_GL unset.") from error
        with renderer:
            video.send(None)  # starts ffmpeg
            for state in states:
                self.set_state(state)
                renderer.update_scene(self.data, camera, shown)
                video.send(renderer.render())
            video.close()


def clearest_yaw(can: np.ndarray, others: np.ndarray) -> float:
    """The turn of the wrist that keeps the open fingers farthest from the other cans."""

    def clearance(yaw: float) -> float:
        fingers = can[:2] + np.outer([-0.055, 0.055], [-np.sin(yaw), np.cos(yaw)])
        return min(np.linalg.norm(fingers[:, None] - others[:, :2], axis=2).min(), 0.06)

    return max(sorted(np.linspace(-1.2, 1.2, 13), key=abs), key=clearance)


def operate(scene: Scene, operator: Operator, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The actions of one attempt, each chosen from the scene as it then is."""
    hand, can = scene.data.site(scene.grip_site), scene.data.xpos[scene.target]  # live views
    pace, lift, drop = (rng.uniform(*r) for r in (operator.pace, operator.lift, operator.drop))
    others = scene.data.xpos[sorted(scene.loose - {scene.target})]
    yaw = clearest_yaw(can, others) if operator.avoids_neighbours else rng.uniform(-0.6, 0.6)
    lean = rng.uniform(0.15, 0.25)  # a hand that points straight down barely reaches the far bin
    tremor, up = np.zeros(3), np.array([0.0, 0.0, 1.0])

    def act(goal: np.ndarray, grip: float) -> np.ndarray:
        # Correlated in time, as a hand's is: white noise would average out within a few steps.
        tremor[:] = 0.8 * tremor + 0.6 * rng.normal(0, operator.tremor, 3)
        push = 1.5 * (goal - hand.xpos) / FULL_ACTION[:3]
        push *= pace / max(np.linalg.norm(push), pace)
        wanted = Rotation.from_euler("zyz", [np.pi / 2, np.pi - lean, yaw])
        turn = (wanted * Rotation.from_matrix(hand.xmat.reshape(3, 3)).inv()).as_rotvec()
        return np.clip([*(push + tremor), *np.clip(turn / FULL_ACTION[3:], -0.4, 0.4), grip], -1, 1)

    def hold(goal: np.ndarray, grip: float, steps: int) -> Iterator[np.ndarray]:
        for _ in range(steps):
            yield act(goal, grip)

    def move(goal: np.ndarray, grip: float, within: float) -> Iterator[np.ndarray]:
        # An operator who is blocked pushes for a while, then goes on to the next waypoint.
        patience = 12 + int(np.linalg.norm(goal - hand.xpos) / (0.4 * pace) * RATE)
        for _ in range(patience):
            if np.linalg.norm(goal - hand.xpos) < within:
                break
            yield act(goal, grip)
        yield from hold(goal, grip, rng.integers(operator.pause_steps + 1))

    opened, closed = -1.0, 1.0
    while not scene.touches()["grasped"][0]:
        grasp = can + rng.uniform(0.015, 0.025) * up + rng.normal(0, operator.aim_error, 3)
        yield from move(grasp + 0.08 * up, opened, operator.corner / 2)
        yield from move(grasp, opened, 0.008 + operator.aim_error)
        yield from hold(grasp, closed, 8)
    height = CAN_STANDING_Z + hand.xpos[2] - can[2]
    above_can = np.array([*grasp[:2], height + lift])
    above_bin = np.array([*(DROP_POINT + rng.normal(0, operator.aim_error, 2)), height + lift])
    midway = (above_can + above_bin) / 2 + rng.normal(0, operator.detour, 3) * (1, 0.5, 0.2)
    yield from move(above_can, closed, operator.corner)
    yaw = 0.5  # fingers across the line to the robot's base, so that the lean adds to the reach
    yield from move(midway, closed, 2 * operator.corner)
    above_bin[2] = max(above_bin[2], height + 0.1)
    yield from move(above_bin, closed, operator.corner / 2)
    release = np.array([*above_bin[:2], height + drop])
    yield from move(release, closed, 0.008 + operator.aim_error)
    yield from hold(release, opened, 5)
    yield from hold(release + 0.1 * up, opened, RATE)


def attempt(env: Any, scene: Scene, operator: Operator, rng: np.random.Generator) -> Arrays | str:
    """One episode, or the name of the filter that rejects it."""
    env.rng.bit_generator.state = rng.spawn(1)[0].bit_generator.state  # shared with its samplers
    env.reset()
    env.robots[0].gripper["right"].current_action = np.zeros(1)  # a reset leaves the last one
    for _ in range(8):  # the cans settle and the hand opens
        env.step(np.array([0, 0, 0, 0, 0, 0, -1.0]))
    env.sim.forward()
    steps, steps_in_bin = [], 0
    for action in operate(scene, operator, rng):
        if len(steps) == MAX_STEPS:
            return "too long"
        step = {f"obs/{name}": value for name, value in scene.observe().items()}
        eef = step["obs/robot0_eef_pos"][:2]
        if (eef < TABLES_LOW).any() or (eef > TABLES_HIGH).any():
            return "outside the tables"
        step |= {"states": env.sim.get_state().flatten(), "actions": action}
        env.step(action)
        env.sim.forward()  # a step leaves positions and contacts one physics step behind
        reward = env.reward()
        # robosuite's test also passes a can that is still held by its very end.
        steps_in_bin = steps_in_bin + 1 if reward and not scene.touches()["grasped"][0] else 0
        steps.append(step | {"rewards": reward, "dones": int(steps_in_bin == SETTLING_STEPS)})
        if steps[-1]["dones"]:
            return stack(steps)
    return "unsuccessful"


def stack(steps: list[dict[str, Any]]) -> Arrays:
    return {name: np.array([step[name] for step in steps], np.float32) for name in steps[0]}


def record(args: argparse.Namespace, output: h5py.File, demos: list[str]) -> None:
    env, env_args = make_environment()
    scene = Scene(env.sim, TARGET)
    output["data"].attrs["env_args"] = json.dumps(env_args)
    masks: dict[str, list[str]] = {style: [] for style in OPERATORS}
    for demo in demos:
        episode = int(demo.removeprefix("demo_"))
        style = list(OPERATORS)[episode % len(OPERATORS)]
        rng, rejected = np.random.default_rng([args.seed, episode]), []
        while isinstance(arrays := attempt(env, scene, OPERATORS[style], rng), str):
            rejected.append(arrays)
            if len(rejected) == MAX_ATTEMPTS:
                raise BadInput(f"the {style} operator failed {MAX_ATTEMPTS} times at {demo}.")
        group = output["data"].create_group(demo)
        for name, array in arrays.items():
            group.create_dataset(name, data=array, chunks=array.shape, shuffle=True, compression=9)
        group.attrs.update(num_samples=len(arrays["states"]), rejected=json.dumps(rejected))
        masks[style].append(demo)
        if args.videos:
            scene.film(arrays["states"], draft_of(video_path(args, demo)), args.size, RATE)
        print(f"{demo}: {style}, {len(arrays['states'])} steps, rejected {rejected}", flush=True)
    for style, members in masks.items():
        output[f"mask/{style}"] = np.array(members, "S")


def load_scene(xml: str, first_state: np.ndarray, target: str | None) -> Scene:
    assets = (Path(robosuite.__file__).parent / "models/assets").as_posix()
    xml = re.sub(r'file="[^"]*robosuite/models/assets', lambda _: f'file="{assets}', xml)
    xml = xml.replace(f"{assets}/mounts/", f"{assets}/bases/")  # renamed in robosuite 1.5
    # The controller measures speed against a site on the arm's base, which older scenes lack.
    xml = xml.replace("</worldbody>", '<site name="fixed_base_center"/></worldbody>')
    sim = robosuite.utils.binding_utils.MjSim.from_xml_string(xml)
    if len(first_state) != 1 + sim.model.nq + sim.model.nv:
        raise BadInput("the states do not fit the scene.")
    sim.set_state_from_flattened(first_state)
    sim.forward()
    loose = sim.model.jnt_bodyid[sim.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
    near = [body for body in loose if np.hypot(*sim.data.xpos[body, :2]) < PARKED_BEYOND]
    names = [sim.model.body_id2name(body) for body in near]
    if not target and len(names) != 1:
        raise BadInput(f"name the grasped body with --target. The loose bodies are {names}.")
    return Scene(sim, target or names[0])


def resimulate(scene: Scene, states: np.ndarray, actions: np.ndarray, kwargs: dict) -> Arrays:
    """A state holds no motor torques, so its force comes from taking again the step before it."""
    from robosuite.controllers.parts.arm.osc import OperationalSpaceController

    model, data, joints = scene.model, scene.data, scene.arm_joints
    settings = kwargs["controller_configs"]
    settings = settings["body_parts"]["right"] if "body_parts" in settings else settings
    relative = settings.get("control_delta", True) and settings.get("input_type") != "absolute"
    if settings["type"] != "OSC_POSE" or not relative or actions.shape != (len(states), 7):
        raise BadInput("replay needs one arm, and a relative OSC_POSE action for each state.")
    motors = np.isin(model.actuator_trnid[:, 0], joints)
    fingers = np.isin(model.actuator_trnid[:, 0], scene.finger_joints)
    scene.set_state(states[0])
    controller = OperationalSpaceController(
        scene.sim,
        model.site(scene.grip_site).name,
        {"joints": joints, "qpos": model.jnt_qposadr[joints], "qvel": model.jnt_dofadr[joints]},
        model.actuator_ctrlrange[motors].T,
        **settings | {"input_ref_frame": "world", "naming_prefix": "fixed_", "part_name": "base"},
    )
    controller.set_goal_update_mode("achieved")
    opening = data.qpos[model.jnt_qposadr[scene.finger_joints[0]]]
    physics_steps = round(1 / kwargs.get("control_freq", RATE) / model.opt.timestep)
    steps = []
    # No step leads to the first state, so there the arm holds still.
    for before, action, state in zip(
        [states[0], *states[:-1]], [np.zeros(7), *actions[:-1]], states, strict=True
    ):
        scene.set_state(before)
        controller.update(force=True)
        controller.set_goal(action[:6])
        opening = np.clip(opening - 0.004 * np.sign(action[6]), 0, 0.04)  # the Panda hand's ramp
        data.ctrl[fingers] = opening, -opening
        for _ in range(physics_steps):
            scene.sim.step1()
            data.ctrl[motors] = controller.run_controller()
            scene.sim.step2()
        scene.sim.forward()
        force = scene.force()
        scene.set_state(state)
        steps.append(scene.touches() | {"robot0_eef_force": force})
    return stack(steps)


def replay(args: argparse.Namespace, output: h5py.File, demos: list[str]) -> None:
    with h5py.File(args.input, "r") as source:
        output["data"].attrs.update(source["data"].attrs)
        for name, mask in source.get("mask", {}).items():
            output[f"mask/{name}"] = mask[:][np.isin(mask[:].astype(str), demos)]
        for demo in demos:
            source.copy(f"data/{demo}", output["data"])
    env_args = json.loads(output["data"].attrs["env_args"])
    kwargs, scene = env_args["env_kwargs"], None
    ours = env_args["env_name"] == "PickPlaceCans"  # one scene for all, and so no `model_file`
    for demo in demos:
        group = output["data"][demo]
        try:
            states, actions = group["states"][:].astype(float), group["actions"][:].astype(float)
            if not ours:
                scene = load_scene(group.attrs["model_file"], states[0], args.target)
            elif not scene:
                xml = make_environment()[0].model.get_xml()
                scene = load_scene(xml, states[0], args.target or TARGET)
            for name, array in resimulate(scene, states, actions, kwargs).items():
                group.pop(f"obs/{name}", None)
                group[f"obs/{name}"] = array
        except (BadInput, KeyError, IndexError, ValueError) as error:
            raise BadInput(f"cannot replay {demo} of {args.input}: {error}") from error
        if args.videos:
            rate = kwargs.get("control_freq", RATE)
            scene.film(states, draft_of(video_path(args, demo)), args.size, rate)
        print(f"{demo}: {len(states)} steps", flush=True)


def demos_in(path: Path) -> list[str]:
    try:
        with h5py.File(path, "r") as source:
            if not {"env_name", "env_kwargs"} <= set(json.loads(source["data"].attrs["env_args"])):
                raise KeyError("env_args lacks env_name or env_kwargs")
            return sorted(source["data"], key=lambda name: (len(name), name))
    except (OSError, KeyError, ValueError) as error:
        reason = error if path.is_file() else "no such file"
        raise BadInput(f"cannot read {path} as a robomimic file: {reason}") from error


def video_path(args: argparse.Namespace, demo: str) -> Path:
    return args.videos / f"{demo}.mp4"


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


def settings_in(path: Path) -> str | None:
    if not h5py.is_hdf5(path):
        return None
    with h5py.File(path, "r") as file:
        return file.attrs.get("settings")


def run(args: argparse.Namespace) -> None:
    if args.command == "record":
        demos = [f"demo_{episode}" for episode in range(args.episodes)]
        origin = {"seed": args.seed, "episodes": args.episodes}
    else:
        demos = demos_in(args.input)
        origin = {"input": args.input.name, "bytes": args.input.stat().st_size}
        origin["target"] = args.target
    if args.shard >= args.shards:
        raise BadInput("--shard counts from 0, and must be below --shards.")
    if args.shards > len(demos):
        raise BadInput(f"{len(demos)} episodes are too few for {args.shards} shard(s).")
    demos = demos[args.shard :: args.shards]
    videos = [video_path(args, demo) for demo in demos if args.videos]
    shard = {"shard": args.shard, "shards": args.shards, "video_size": args.videos and args.size}
    settings = json.dumps(origin | shard)
    results = [*videos, args.output]  # the HDF5 file comes last: it marks the shard as finished
    if all(path.exists() for path in results) and settings_in(args.output) == settings:
        print(f"{args.output} is already finished.")
        return
    for path in reversed(results):
        if path.exists():
            raise BadInput(f"{path} exists from another run. Remove it or choose another place.")
    import_simulator()
    for path in results:
        path.parent.mkdir(parents=True, exist_ok=True)
    # Opened before the `try`: if another run holds this draft's lock, it is not ours to remove.
    output = h5py.File(draft_of(args.output), "w", libver=("v110", "v110"))
    try:
        with output:
            output.attrs["settings"] = settings
            data = output.create_group("data")
            (record if args.command == "record" else replay)(args, output, demos)
            data.attrs["total"] = sum(len(data[demo]["states"]) for demo in demos)
        for path in results:
            draft_of(path).rename(path)
    finally:
        for path in results:
            draft_of(path).unlink(missing_ok=True)
    print(f"Wrote {len(demos)} episodes to {args.output}.")


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    add = (recording := commands.add_parser("record", help="simulate new episodes")).add_argument
    add("--episodes", type=whole_number, default=636, help="kept in all shards (default 636)")
    add("--seed", type=whole_number, default=0, help="decides every episode (default 0)")
    add = (replaying := commands.add_parser("replay", help="add to a file's copy")).add_argument
    add("input", type=Path, help="a robomimic file, which is only read")
    add("--target", metavar="BODY", help="the grasped body (default: the only loose one)")
    for add in (recording.add_argument, replaying.add_argument):
        add("--output", type=Path, required=True, metavar="FILE", help="the HDF5 file to write")
        add("--videos", type=Path, metavar="FOLDER", help="write demo_<k>.mp4 files there")
        add("--size", type=int, choices=(256, 320, 512, 768), default=320, help="of a video's side")
        add("--shard", type=whole_number, default=0, help="which shard this is, from 0")
        add("--shards", type=whole_number, default=1, help="how many share the episodes")
    try:
        run(parser.parse_args())
    except (BadInput, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
