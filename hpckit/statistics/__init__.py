"""Tests of whether, and how, groups of trajectories differ."""
