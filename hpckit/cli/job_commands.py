"""The verbs that start, plan, run, submit and watch a job."""

from pathlib import Path

from hpckit.cli.app import COMPUTE, Compute, Json, app
from hpckit.cli.printing import print_plan, print_summary
from hpckit.engine.options import ComputeOptions


@app.command
def init(folder: Path = Path("hpckit-starter"), /, *, as_json: Json = False) -> None:
    """Write example jobs with their data, SLURM profiles and schemas. No file is replaced.

    Args:
        folder: Where they go.
    """
    from hpckit.workflow.starter import write_starter

    print_summary(write_starter(folder.expanduser()), as_json)


@app.command
def run(
    job: Path, /, *, overwrite: bool = False, compute: Compute = COMPUTE, as_json: Json = False
) -> None:
    """Run a job file. A second run skips finished steps, resumes the rest, and redoes edited ones.

    Args:
        job: A YAML job file.
        overwrite: Do every step again.
    """
    from hpckit.workflow.job import load_job
    from hpckit.workflow.running import run_job

    checked = load_job(job)
    outcomes = run_job(checked, compute, overwrite)
    print_summary({"output": str(checked.output), "steps": outcomes}, as_json)


@app.command
def plan(job: Path, /, *, compute: Compute = COMPUTE, as_json: Json = False) -> None:
    """Estimate a job's time, memory and disk, and suggest workers and a time limit.

    Args:
        job: A YAML job file.
    """
    from hpckit.engine.engine import Engine
    from hpckit.workflow import planning
    from hpckit.workflow.job import load_job

    # A plan for a cluster needs only its profile, and can be made anywhere.
    here = compute.model_copy(update={"cluster": None})
    with Engine(here, profile=compute.profile()) as engine:
        estimate = planning.plan(load_job(job), engine)
    print_summary(estimate, True) if as_json else print_plan(estimate)


@app.command
def submit(
    job: Path,
    /,
    *,
    cluster: Path,
    workers: int | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    as_json: Json = False,
) -> None:
    """Run a job on SLURM, detached: you can log out.

    Args:
        job: A YAML job file.
        cluster: A SLURM profile.
        workers: The number of worker jobs, in place of the profile's.
        overwrite: Do every step again.
        dry_run: Print the batch scripts, and submit nothing.
    """
    from hpckit.workflow import submission
    from hpckit.workflow.job import load_job

    checked, profile = (
        load_job(job),
        ComputeOptions.checked(cluster=cluster, workers=workers).profile(),
    )
    assert profile
    if not dry_run:
        print_summary(submission.submit(checked, profile, overwrite), as_json)
    elif as_json:
        print_summary(submission.scripts(checked, profile), True)
    else:
        for role, script in submission.scripts(checked, profile).items():
            print(f"# ---- The {role}'s script ----\n{script}")


@app.command
def check_cluster(
    profile: Path, /, *, output: Path = Path(), wait: float = 10, as_json: Json = False
) -> None:
    """Try a SLURM profile with a tiny job, and say what to change. Run it first at a new site.

    Args:
        profile: A SLURM profile.
        output: The folder in which your jobs will write.
        wait: How many minutes the job may take, with its time in the queue.
    """
    from hpckit.engine.slurm import site_check
    from hpckit.errors import HpckitError

    checked = ComputeOptions.checked(cluster=profile).profile()
    assert checked
    findings = site_check.check_site(checked, output.expanduser(), 60 * wait)
    if as_json:
        print_summary({"checks": [finding._asdict() for finding in findings]}, True)
    else:
        print_summary({f.check: f"{f.outcome:9}  {f.detail}".strip() for f in findings}, False)
    if failed := [finding.check for finding in findings if finding.outcome == site_check.FAILED]:
        raise HpckitError(f"This profile does not work here yet. See: {', '.join(failed)}.")


@app.command
def status(output: Path, /, *, as_json: Json = False) -> None:
    """Show a run's progress, time left, SLURM jobs, logs and last error.

    Args:
        output: A job's output folder or its file, or a matrix.
    """
    from hpckit.workflow import status

    print_summary(status.status(output), as_json)


@app.command
def cancel(output: Path, /, *, as_json: Json = False) -> None:
    """Stop a run and take its jobs off the queue. Running it again resumes it.

    Args:
        output: A job's output folder or its file, or a matrix that is computed with --cluster.
    """
    from hpckit.workflow import status

    print_summary(status.cancel(output), as_json)
