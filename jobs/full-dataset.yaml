# yaml-language-server: $schema=../schemas/job.schema.json
# A job for a cluster: 100,000 simulated trials, and a matrix of 40 GB.
#   hpckit plan jobs/full-dataset.yaml --cluster slurm/generic.yaml
#   hpckit submit jobs/full-dataset.yaml --cluster slurm/generic.yaml
seed: 0
output: results/full-dataset

steps:
  trials: {run: simulate, task: reaching, participants: 5000, trials: 20}
  dtw: {run: distances, source: $trials, dtype: float32}
