"""What it means when a job is pending: https://slurm.schedmd.com/job_reason_codes.html.

A reason that is not named here clears by itself. Those are the queue (Priority, Resources), what
others have in use (the Grp and PerAccount limits), maintenance (PartitionDown, ReqNodeNotAvail) and
what the user asked for (BeginTime, Dependency, JobHeldUser).
"""

import re
from typing import NamedTuple

_FEWER_RESOURCES = "Change `cpus`, `gpus` or the memory in the profile, or `partition` or `qos`."


class Obstacle(NamedTuple):
    remedy: str
    is_certain: bool = True
    """If not, SLURM also shows the reason for a while when it will clear."""


_OBSTACLES = {
    r"PartitionTimeLimit|.*Max(WallDuration|\w+Minutes)PerJob.*": Obstacle(
        "Lower `time` in the profile."
    ),
    r"(Assoc|QOS)Max\w+Per(Job|Node)(Limit)?|QOSMin.*|MaxMemPerLimit": Obstacle(_FEWER_RESOURCES),
    r"BadConstraints|Constraints": Obstacle("Change the `constraint` under `sbatch`."),
    r"AccountNotAllowed": Obstacle("Change `account` or `partition` in the profile."),
    r"QOSNotAllowed": Obstacle("Change `qos` or `partition` in the profile."),
    r"DependencyNeverSatisfied|DeadLine|ReservationDeleted|InvalidReservation": Obstacle(
        "Change the options under `sbatch` in the profile."
    ),
    # These two also show while the accounting database is out of reach.
    r"InvalidAccount": Obstacle("Change `account` in the profile.", False),
    r"InvalidQOS": Obstacle("Change `qos` in the profile.", False),
    # These two also show while nodes are down.
    r"PartitionConfig|PartitionNodeLimit": Obstacle(_FEWER_RESOURCES, False),
    # A budget, unlike RunMinutes. Running jobs can hold a part of it that they give back.
    r"(Assoc|QOS)Grp(\w+(?<!Run)Minutes|Wall)(Limit)?|QOSUsageThreshold": Obstacle(
        "The budget is used up. Change `account` or `qos`, or lower `time`, in the profile.", False
    ),
    r"JobHeldAdmin|JobHoldMaxRequeue|.*requeued.held": Obstacle(
        "Ask the site why it holds the jobs.", False
    ),
}
_REFUSALS = {
    "invalid account": "Change `account` in the profile. `sshare -U` lists yours.",
    "invalid qos": "Change `qos` in the profile.",
    "time limit (is|spec)": "Lower `time` in the profile.",
    "partition": "Change `partition` in the profile. `sinfo -s` lists them.",
    "job array": "Lower `array_limit` in the profile.",
    "memory": "Change `mem` in the profile, or give `mem_per_cpu` in its place.",
    "feature": "Change the `constraint` under `sbatch`.",
    "node configuration|processors|cpu count|gres": _FEWER_RESOURCES,
    "unrecognized option|reservation": "Change the options under `sbatch` in the profile.",
}
_PER_USER = r"QOSMax\w+PerUser(Limit)?|AssocMax(Jobs|SubmitJob)Limit"
_TOO_LITTLE_ROOM = Obstacle(
    "The limit for one user leaves no room for a worker. Lower `cpus`, `gpus` or the memory in the "
    "profile, or set `one_job: true` if it is a limit on jobs.",
    False,
)


def obstacle(reason: str, has_other_jobs: bool) -> Obstacle | None:
    """Why a job would wait for ever. A user's limit can clear only if `has_other_jobs` to end."""
    if re.fullmatch(_PER_USER, reason):
        return None if has_other_jobs else _TOO_LITTLE_ROOM
    return next((found for name, found in _OBSTACLES.items() if re.fullmatch(name, reason)), None)


def submit_limit_in(refusal: str) -> str | None:
    """The name of the limit on queued jobs, if that is why sbatch refused."""
    found = re.search(r"\w*(Max|Grp)SubmitJob\w*", refusal)
    return found[0] if found else None


def remedy_for_refusal(refusal: str) -> str:
    """The line of the profile to change, from the words of sbatch."""
    for word in re.findall(r"\w+", refusal):
        if found := obstacle(word, has_other_jobs=False):
            return found.remedy
    for words, remedy in _REFUSALS.items():
        if re.search(words, refusal, re.IGNORECASE):
            return remedy
    return "Check the profile."
