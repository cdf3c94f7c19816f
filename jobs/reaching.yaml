# yaml-language-server: $schema=../schemas/job.schema.json
# Every kind of distance on simulated reaching movements. It takes a few seconds.
seed: 0
output: results/reaching

steps:
  trials:
    run: simulate
    task: reaching
    participants: 12
    trials: 20

  dtw:
    run: distances
    source: $trials
    window: 20
    scale: zscore

  people:
    run: distances
    source: $trials
    metric: mmd
    embedding: states
    by: participant

  picture: {run: export, source: $dtw, format: png}
  table: {run: export, source: $people, format: csv}
  path: {run: warp, source: $trials, first: P1/1, second: P2/1}
