"""The verbs that answer a question about trajectories."""

from hpckit.cli.app import (
    CLASSIFIER,
    COMPUTE,
    EXEMPLAR,
    NEIGHBOR,
    READING,
    Classifier,
    Compute,
    Exemplar,
    Json,
    Neighbor,
    Output,
    Reading,
    Test,
    app,
    perform_step,
)
from hpckit.workflow import steps


@app.command
def neighbors(
    source: list[str],
    /,
    *,
    output: Output,
    against: list[str] | None = None,
    overwrite: bool = False,
    search: Neighbor = NEIGHBOR,
    reading: Reading = READING,
    compute: Compute = COMPUTE,
    as_json: Json = False,
) -> None:
    """Find each trajectory's nearest others under DTW. The same command resumes.

    Args:
        source: A store, or any source that import takes.
        output: The result store to write.
        against: The set to search. Default: the source itself.
        overwrite: Replace neighbors that are there, and start again.
    """
    own = {"run": "neighbors", "source": source, "against": against}
    step = steps.NeighborsStep.checked(**own, **search.given(), **reading.given())
    perform_step(step, output, overwrite, as_json, compute)


@app.command
def compare(
    source: list[str],
    /,
    *,
    output: Output,
    test: Test,
    overwrite: bool = False,
    reading: Reading = READING,
    compute: Compute = COMPUTE,
    as_json: Json = False,
) -> None:
    """Test by MMD and permutation whether groups move differently. The same command resumes.

    Args:
        source: A store, or any source that import takes.
        output: The result store to write.
        overwrite: Replace a test that is there, and start again.
    """
    step = steps.CompareStep.checked(
        run="compare", source=source, **test.given(), **reading.given()
    )
    perform_step(step, output, overwrite, as_json, compute)


@app.command
def classify(
    source: list[str],
    /,
    *,
    output: Output,
    overwrite: bool = False,
    known: Exemplar = EXEMPLAR,
    classifier: Classifier = CLASSIFIER,
    reading: Reading = READING,
    compute: Compute = COMPUTE,
    as_json: Json = False,
) -> None:
    """Give each trial the learning stage whose exemplars are nearest. The same command resumes.

    Args:
        source: A store, or any source that import takes.
        output: The result store to write.
        overwrite: Replace a classification that is there, and start again.
    """
    options = known.given() | classifier.given() | reading.given()
    step = steps.ClassifyStep.checked(run="classify", source=source, **options)
    perform_step(step, output, overwrite, as_json, compute)
