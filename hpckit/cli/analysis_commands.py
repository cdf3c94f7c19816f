"""The verbs that answer a question about trajectories."""

from hpckit.cli.app import (
    CLASSIFIER,
    CLUSTER,
    COMPUTE,
    EXEMPLAR,
    NEIGHBOR,
    RANK,
    READING,
    STUDY,
    Classifier,
    Cluster,
    Compute,
    Exemplar,
    Json,
    Neighbor,
    Output,
    Rank,
    Reading,
    Sample,
    Simulating,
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
    """Test by permutation whether groups differ in shape or duration. The same command resumes.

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


@app.command
def features(
    source: list[str],
    /,
    *,
    output: Output,
    task: str | None = None,
    overwrite: bool = False,
    reading: Reading = READING,
    compute: Compute = COMPUTE,
    as_json: Json = False,
) -> None:
    """Measure the FARPLS features, criterion series and keyframes of a robot's episodes.

    Args:
        source: A store, or any source that import takes.
        output: The trajectory store to write.
        task: can, can-1.4, can-1.5, lift, lerobot, or a YAML file that describes your own. Default:
            the task that the data names.
        overwrite: Replace a trajectory store that is there.
    """
    step = steps.FeaturesStep.checked(run="features", source=source, task=task, **reading.given())
    perform_step(step, output, overwrite, as_json, compute)


@app.command
def cluster(
    source: list[str],
    /,
    *,
    output: Output,
    overwrite: bool = False,
    clustering: Cluster = CLUSTER,
    reading: Reading = READING,
    compute: Compute = COMPUTE,
    as_json: Json = False,
) -> None:
    """Cluster trajectories, features or a matrix. The same command resumes.

    Args:
        source: A store, a matrix, or any source that import takes.
        output: The result store to write. Distances are kept in the folder `matrices` beside it.
        overwrite: Replace clusters that are there.
    """
    step = steps.ClusterStep.checked(
        run="cluster", source=source, **clustering.given(), **reading.given()
    )
    perform_step(step, output, overwrite, as_json, compute)


@app.command
def sample(
    source: list[str],
    /,
    *,
    output: Output,
    sampling: Sample,
    clusters: str | None = None,
    by: str | None = None,
    overwrite: bool = False,
    reading: Reading = READING,
    as_json: Json = False,
) -> None:
    """Draw a sample that covers every cluster and keeps the features' distributions.

    Args:
        source: A store of features, or any source that import takes.
        output: The trajectory store to write.
        clusters: A result of cluster on the same trajectories.
        by: A variable whose groups are covered, in place of clusters.
        overwrite: Replace a trajectory store that is there.
    """
    own = {"run": "sample", "source": source, "clusters": clusters, "by": by}
    step = steps.SampleStep.checked(**own, **sampling.given(), **reading.given())
    perform_step(step, output, overwrite, as_json)


@app.command
def rank(
    source: str,
    /,
    *,
    output: Output,
    features: str | None = None,
    overwrite: bool = False,
    ranking: Rank = RANK,
    compute: Compute = COMPUTE,
    as_json: Json = False,
) -> None:
    """Rank items from pairwise comparisons, and judge the labelers.

    Args:
        source: A CSV or Parquet file of comparisons, or a label store.
        output: The result store to write.
        features: Trajectories with features, for a reward model.
        overwrite: Replace a ranking that is there.
    """
    step = steps.RankStep.checked(run="rank", source=source, features=features, **ranking.given())
    perform_step(step, output, overwrite, as_json, compute)


@app.command
def study(
    design: str,
    /,
    *,
    output: Output,
    pool: str | None = None,
    overwrite: bool = False,
    simulating: Simulating = STUDY,
    compute: Compute = COMPUTE,
    as_json: Json = False,
) -> None:
    """Simulate a study many times, for its power. The same command resumes, or adds replicates.

    Args:
        design: training, labelling or crowd, or your own as file.py:function or module:function.
        output: The result store to write.
        pool: For the labelling design: a store of features to label, in place of the example pool.
        overwrite: Replace a study that is there, and start again.
    """
    step = steps.StudyStep.checked(run="study", design=design, pool=pool, **simulating.given())
    perform_step(step, output, overwrite, as_json, compute)
