"""The labelling experiment of Lyu et al., as a design."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from hpckit.errors import HpckitError
from hpckit.example_pool import example_pool
from hpckit.formats.importing import trajectories_of
from hpckit.parameters import Parameters
from hpckit.preferences.options import METRICS, Metric, Strategy
from hpckit.preferences.pairs import Pool, fewest_labels, labels_per_pair
from hpckit.preferences.protocol import Labeling
from hpckit.store import folders
from hpckit.studies.designs import nested
from hpckit.studies.labelers import Labelers, Session, merits_of, session
from hpckit.studies.statistics import mann_whitney, welch


class _Labelling(Parameters):
    n: int = Field(default=21, ge=2, le=10_000)
    pairs: int = Field(default=105, ge=15, le=10_000)
    strategy: Strategy = "farpls"
    metrics: list[Metric] = Field(default=list(METRICS), min_length=1)
    aids: bool = True
    labelers: Labelers = Field(default_factory=Labelers)
    pool: str | None = None
    null: bool = False


@functools.lru_cache(4)
def pool_and_merits(path: str | None, digest: str = "") -> tuple[Pool, np.ndarray]:
    """Without a path, the example pool. The `digest` keeps the cache fresh."""
    trials = trajectories_of(path) if path else example_pool()
    if not (merits := merits_of(trials)).any():
        raise HpckitError(
            f"The pool {path} has no features. Make it with `hpckit features` and `hpckit sample`."
        )
    return Pool.of(trials), merits


def _outcomes(name: str, group: Session, pool: Pool, merits: np.ndarray) -> dict[str, float]:
    graph, size = group.graph, len(merits)
    # How many of their pairs each labeler needs before they first see each cluster.
    order = np.argsort(graph.labeler, kind="stable")
    met = pool.clusters[np.column_stack(graph[:2])[order]].reshape(
        len(group.seconds), -1, 1
    ) == np.unique(pool.clusters)
    firsts = np.where(met.any(axis=1), met.argmax(axis=1), met.shape[1]) // 2 + 1
    ranking, weights = group.recovery(merits)
    measures = {
        "consistency": group.consistency.mean(),
        "consistency_sd": group.consistency.std(ddof=1),
        "seconds": group.seconds.mean(),
        "seconds_sd": group.seconds.std(ddof=1),
        "fewest_labels": fewest_labels(labels_per_pair(graph.left, graph.right, size), size),
        "pairs_to_see_all_clusters": firsts.max(axis=1).mean(),
        "ranking_tau": ranking,
        "weights_correlation": weights,
    }
    return {f"{name}_{key}": value for key, value in measures.items()}


def _prepared(parameters: dict[str, Any]) -> tuple[_Labelling, Pool, np.ndarray]:
    plan = _checked(json.dumps(parameters, sort_keys=True))
    digest = (
        folders.read_attrs(Path(plan.pool), folders.TRAJECTORIES)["digest"] if plan.pool else ""
    )
    return plan, *pool_and_merits(plan.pool, digest)


@functools.lru_cache(64)
def _checked(parameters: str) -> _Labelling:
    return _Labelling.checked(**nested(json.loads(parameters)))


def design(random: np.random.Generator, **parameters: Any) -> dict[str, Any]:
    """Two groups of simulated people compare pairs of robot trajectories. The first gets the FARPLS
    prompts and sees features and keyframes. The second gets random pairs and no aids. Each effect
    is the first group's mean less the second's.

    The labelers are our assumption. Each weighs eleven features in their own way, and without the
    aids overlooks some at the published rates. Their noise and speed, with and without the aids,
    were tuned to the published consistency and times. Finding those differences again is therefore
    calibration, and not replication. Under the null, both groups get random pairs and no aids.
    """
    plan, pool, merits = _prepared(parameters)
    seed = int(random.integers(1 << 62))
    arms: list[tuple[Strategy, bool]] = [
        ("baseline", False) if plan.null else (plan.strategy, plan.aids),
        ("baseline", False),
    ]
    first, second = (
        session(
            Labeling(
                pool, strategy=strategy, metrics=plan.metrics, pairs=plan.pairs, seed=seed + arm
            ),
            merits,
            plan.labelers,
            plan.n,
            aided,
            [seed, arm],
        )
        for arm, (strategy, aided) in enumerate(arms)
    )
    return {
        "consistency": mann_whitney(first.consistency, second.consistency),
        "seconds": welch(first.seconds, second.seconds),
        **_outcomes("first", first, pool, merits),
        **_outcomes("baseline", second, pool, merits),
    }


vars(design).update(null={"null": True}, check=lambda **parameters: _prepared(parameters))
