"""What a pilot is told: how a trial went, and why the next is or is not under shared control."""

from typing import Any

import numpy as np

from hpckit.kernels.plant import ON_PAD, TIMED_OUT
from hpckit.quadrotor.options import SHARED, Policy, Protocol
from hpckit.quadrotor.piloting import Flight
from hpckit.quadrotor.task import speed_and_roll
from hpckit.quadrotor.training import Training


def review(flight: Flight) -> dict[str, Any]:
    """Each limit of a safe landing with whether it was met, and the points of the score."""
    rules, (speed, roll) = flight.task.scoring, speed_and_roll(flight.outcomes)
    limits = [
        _pad(flight),
        _limit("Speed", speed.item(), rules.safe_speed, " m/s"),
        _limit("Tilt", roll.item(), rules.safe_roll, "°"),
        _time(flight),
    ]
    return {"limits": limits, "points": _points(flight)}


def _verdict(name: str, is_met: bool, text: str) -> dict[str, Any]:
    return {"name": name, "met": bool(is_met), "text": text}


def _amount(value: float) -> str:
    """A narrow miss must not read as a miss by 0.0."""
    return f"{value:.1f}" if value >= 0.05 else "less than 0.1"


def _limit(name: str, value: float, limit: float, unit: str) -> dict[str, Any]:
    margin = f"{_amount(abs(value - limit))}{unit} {'under' if value < limit else 'over'}"
    return _verdict(
        name, value < limit, f"{value:.1f}{unit}: {margin} the limit of {limit:g}{unit}"
    )


def _pad(flight: Flight) -> dict[str, Any]:
    world, ending, (x, y) = flight.task.world, flight.outcomes["ending"][0], flight.states[-1, :2]
    if ending == ON_PAD:
        return _verdict("Pad", True, f"On it, {_amount(abs(x))} m from its middle")
    side, beside = "left" if x < 0 else "right", abs(x) - world.pad_half_width
    if beside >= 0:
        place = f"{_amount(beside)} m to the {side} of the pad"
    else:
        level = "above" if y > world.pad_height else "below the top of"
        place = f"{_amount(abs(y - world.pad_height))} m {level} the pad"
    if ending == TIMED_OUT:
        event = "Still in the air"
    elif y <= world.ground:
        event = "Hit the ground"
    elif y > world.ceiling:
        event = "Flew out at the top"
    elif abs(x) > world.half_width:
        event = f"Flew out at the {side}"
    else:
        event = "Hit its side"
    return _verdict("Pad", False, f"{event}, {place}")


def _time(flight: Flight) -> dict[str, Any]:
    task, seconds = flight.task, flight.task.seconds(flight.outcomes).item()
    shortest, longest = task.scoring.shortest, task.world.max_steps * task.world.step
    if flight.outcomes["ending"][0] == TIMED_OUT:
        return _verdict("Time", False, f"All {longest:g} s were used up")
    if seconds < shortest:
        missing = f"{_amount(shortest - seconds)} s short of the {shortest:g} s that score"
        return _verdict("Time", False, f"{seconds:.1f} s: {missing}")
    return _verdict("Time", True, f"{seconds:.1f} s of {longest:g} s")


def _points(flight: Flight) -> list[tuple[str, int, int | None]]:
    """Each part's title, its points and its maximum. The points add up to the score."""
    task, ending = flight.task, flight.outcomes["ending"][0]
    titles = {"position": "Position", "time": "Time", "speed": "Speed", "roll": "Tilt"}
    if ending != ON_PAD:
        titles["time"] = "Path"
    perfect = np.zeros_like(flight.outcomes)
    perfect["ending"] = ending
    parts, most = task.score_parts(flight.outcomes), task.score_parts(perfect)
    totals = np.rint(task.scoring.scale * np.cumsum([*parts.values()])).astype(int)
    points = np.diff(totals, prepend=0).tolist()
    rows: list[tuple[str, int, int | None]] = [
        (titles[name], amount, max(amount, round(task.scoring.scale * most[name].item())))
        for name, amount in zip(parts, points, strict=True)
    ]
    if rest := flight.result()["score"] - sum(points):
        rows.append(("Raised to 0" if rest > 0 else "Time missed", rest, None))
    return rows


def what_assistance_does(share: float) -> str:
    return (
        f"With automation on, an autopilot that steers for the pad has {100 * share:g}% of the "
        f"control, and you have {100 * (1 - share):g}%. The bars at the lower right show your "
        "input, and what the autopilot adds to it."
    )


def reason_for_mode(
    training: Training, protocol: Protocol, policy: Policy, history: list[dict[str, Any]]
) -> str:
    """`training` is of one participant, who has flown the trials in `history`."""
    opening = f"Automation is {'on' if training.shared[0] else 'off'}"
    if not (cause := training.cause(0)):
        if len(history) < protocol.first_manual:
            return f"{opening}: everybody flies the first {protocol.first_manual} trials alone."
        return f"{opening}: everybody flies the end of the training alone."
    number, rule = cause
    trial, earlier = history[number - 1], history[number - 2]
    change, reasons = trial["score"] - earlier["score"], []
    # Only what this policy looks at is given as a reason.
    rules = policy.table[: policy.table.index(rule) + 1]
    if any(tried.change for tried in rules):
        if abs(change) > policy.change:
            reasons.append(f"your score {'rose' if change > 0 else 'fell'} by {abs(change)} points")
        else:
            reasons.append("your score held steady")
    for name, subject in ("score", "your score"), ("confidence", "your confidence"):
        if any(getattr(tried, name) for tried in rules):
            threshold = getattr(policy, name)
            level = "above" if trial[name] > threshold else "not above"
            reasons.append(f"{subject} of {trial[name]} was {level} {threshold:g}")
    if not reasons:
        return f"{opening}, as planned for your group."
    *others, last = reasons
    listed = f"{', '.join(others)}, and {last}" if others else last
    sentence = f"{opening}, because in trial {number} {listed}."
    if len(rule.modes) == 1:
        return sentence
    plan = ", then ".join("on" if mode == SHARED else "off" for mode in rule.modes)
    return f"{sentence} For the trials after such a one, the plan is: {plan}."
