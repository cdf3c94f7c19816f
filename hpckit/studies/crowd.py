"""A crowd that labels a large pool, as a design."""

from typing import Any

import numpy as np
from pydantic import Field

from hpckit.parameters import Parameters
from hpckit.preferences.options import Strategy
from hpckit.preferences.pairs import Pool
from hpckit.preferences.protocol import Labeling
from hpckit.store.trajectories import Trajectories
from hpckit.studies.designs import nested
from hpckit.studies.labelers import Labelers, session
from hpckit.studies.labelling import pool_and_merits


class _Crowd(Parameters):
    trajectories: int = Field(default=10_000, ge=10, le=100_000)
    n: int = Field(default=1000, ge=1, le=10_000)
    labels: int = Field(default=50_000, ge=1, le=10_000_000)
    strategy: Strategy = "farpls"
    labelers: Labelers = Field(default_factory=Labelers)
    null: bool = False


def design(random: np.random.Generator, **parameters: Any) -> dict[str, Any]:
    """A crowd of simulated people shares a budget of labels on a large pool, and a ranking and a
    reward are fitted to them. The pool is drawn around the example episodes' features. The labelers
    are those of the labelling study with the aids, and are our assumption. Under the null, everyone
    answers at random.
    """
    crowd = _Crowd.checked(**nested(parameters))
    example, known = pool_and_merits(None)
    like = random.integers(len(known), size=crowd.trajectories)
    merits = (
        known[like]
        + random.multivariate_normal(np.zeros(known.shape[1]), np.cov(known.T), len(like))
    ) / np.sqrt(2)
    variables = {"cluster": example.clusters[like]} | {
        str(k): column for k, column in enumerate(merits.T)
    }
    pool = Pool.of(
        Trajectories.end_to_end(
            range(len(like)), np.ones(len(like)), ["none"], None, variables=variables
        )
    )

    seed = int(random.integers(1 << 62))
    labelers = crowd.labelers.model_copy(update={"careless": 1} if crowd.null else {})
    study = Labeling(
        pool,
        strategy=crowd.strategy,
        pairs=max(1, crowd.labels // crowd.n),
        check_every=0,
        seed=seed,
    )
    group = session(study, merits, labelers, crowd.n, True, [seed])
    ranking, weights = group.recovery(merits)
    return {
        "ranking_tau": ranking,
        "weights_correlation": weights,
        "hours": group.seconds.sum() / 3600,
    }


vars(design).update(
    null={"null": True}, check=lambda **parameters: _Crowd.checked(**nested(parameters))
)
