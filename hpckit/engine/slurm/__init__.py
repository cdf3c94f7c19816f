"""Run on a SLURM cluster, and ask little of its controller."""
