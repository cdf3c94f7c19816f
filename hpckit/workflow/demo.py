"""The first paper from start to end, on simulated learners."""

import importlib.resources
from pathlib import Path
from typing import Any

from hpckit.analysis.results import describe
from hpckit.errors import HpckitError
from hpckit.formats.options import ReadOptions
from hpckit.store.suffixes import require_honest_suffix
from hpckit.workflow.running import run


def run_demo(folder: Path) -> dict[str, Any]:
    """The job file stays in `folder`, to be edited and run again."""
    job, text = (
        folder / "job.yaml",
        importlib.resources.files(__package__).joinpath("demo.yaml").read_bytes(),
    )
    if job.exists() and job.read_bytes() != text:
        raise HpckitError(
            f"{job} is not the demo's job. Use `hpckit run {job}`, or another --output."
        )
    if not folder.exists():
        require_honest_suffix(folder, "a folder")
    folder.mkdir(parents=True, exist_ok=True)
    job.write_bytes(text)
    outputs = run(job, progress=True)
    stages, test = (describe([str(outputs[name])], ReadOptions()) for name in ("stages", "groups"))
    return {
        "data": f"{stages['trajectories']} simulated flights",
        "checks": stages["checks"],
        "group_test": {name: test[name] for name in ("statistic", "pvalue")},
        "job": str(job),
        "report": str(folder / "results" / outputs["report"].name),
    }
