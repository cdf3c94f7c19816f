"""Classify trials by their distance to each stage's exemplars (Yuh et al.)."""
