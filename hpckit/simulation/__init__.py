"""Simulated data to try hpckit on."""
