"""DTW and MMD distances between trajectories."""
