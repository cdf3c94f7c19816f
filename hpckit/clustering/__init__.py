"""Clusters of trajectories, and samples that represent them."""
