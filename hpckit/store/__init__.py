"""Trajectory and result stores, and one reader for each file format."""
