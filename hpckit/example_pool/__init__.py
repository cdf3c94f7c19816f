"""Thirty simulated episodes of PickPlaceCans, with their videos."""

from pathlib import Path

from hpckit.clustering.public import cluster
from hpckit.formats.importing import trajectories_of
from hpckit.manipulation.public import features
from hpckit.store.trajectories import Trajectories

EPISODES, VIDEOS = Path(__file__).with_name("pool.hdf5"), Path(__file__).with_name("videos")
_CLUSTERS = 6


def example_pool() -> Trajectories:
    """Their features and clusters."""
    measured = features(EPISODES, threads=1)
    clusters = cluster(measured, _CLUSTERS, threads=1)["cluster"]
    return trajectories_of(measured.assign(cluster=clusters))
