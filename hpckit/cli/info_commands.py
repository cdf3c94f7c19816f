"""The verbs that show what hpckit does, and what is in a file."""

from pathlib import Path

from hpckit.cli.app import READING, Json, Output, Reading, app
from hpckit.cli.printing import print_summary


@app.command
def demo(*, output: Output = Path("hpckit-demo"), as_json: Json = False) -> None:
    """Simulate a training study, compute its matrices, classify it, and write a report.

    Args:
        output: The folder for the job, its results and the report.
    """
    from hpckit.workflow.demo import run_demo

    print_summary(run_demo(output), as_json)


@app.command
def info(path: list[str], /, *, reading: Reading = READING, as_json: Json = False) -> None:
    """Describe a store, a result, or files as they would be imported.

    Args:
        path: A store, a result, or any source that import takes.
    """
    from hpckit.analysis.results import describe
    from hpckit.store.integrity import require_intact

    require_intact(Path(path[0]).expanduser(), glance=True)
    print_summary(describe(path, reading), as_json)
