# A simulated training study: people learn to land a quadrotor under two policies for assistance.
# Edit it, and run it again with `hpckit run job.yaml`.
seed: 0
output: results

steps:
  study: {run: simulate, task: quadrotor, participants: 23}

  # Other people, who fly without assistance, give the exemplars.
  pilot:
    run: simulate
    task: quadrotor
    participants: 20
    seed: 1
    setup: {protocol: {groups: {pilot: manual}}}

  dtw:
    run: distances
    source: $study
    channels: [x, y]
    window: 50
    normalize: true
    dtype: float32

  mmd: {run: distances, source: $study, metric: mmd, by: participant}
  stages: {run: classify, source: $study, exemplars: $pilot, per_stage: 8}
  groups: {run: compare, source: $study, by: group}
  table: {run: export, source: $stages}
  report: {run: report, source: [$stages, $groups, $mmd, $dtw, $study]}
