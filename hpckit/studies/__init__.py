"""Monte Carlo studies of simulated participants, and power analysis."""
