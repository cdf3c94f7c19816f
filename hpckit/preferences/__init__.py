"""Prompt people with pairs of trajectories, and fit rankings and rewards to their answers."""
