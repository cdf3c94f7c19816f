"""The benchmarks of Monte Carlo studies."""

from benchmarks.harness import heading, memory, row, seconds


def studies(bench):
    heading("Studies, on 2 workers", "Design", "Replicates", "Time", "Peak MB of one process")
    for design, count in (
        ("training", 100),
        ("training", 1000),
        ("labelling", 100),
        ("labelling", 1000),
    ):
        if bench.shrink == 1 or count == 100:
            # The one condition is its own null, so that exactly this many studies run.
            flags = "--fixed", "n=11" if design == "training" else "n=21", "--null-with"
            flags += flags[1], "--replicates", bench.count(count), "--workers", 2, "--overwrite"
            run = bench.command("study", design, "-o", "s.zarr", "--no-progress", "--json", *flags)
            row(design, f"{count:,}", seconds(run), memory(run))


SUITES = (studies,)
