# yaml-language-server: $schema=../schemas/job.schema.json
# From labels to a ranking and a reward. The labels are simulated: seven labelers dislike collisions,
# slowness and height, and the eighth answers at random.
output: results/ranking

steps:
  features: {run: features, source: example-pool/pool.hdf5}

  ranking:
    run: rank
    source: simulated-labels.csv
    features: $features
    use: [collisions, total_time, height, force, power]

  scores: {run: export, source: $ranking}
  labels: {run: export, source: $ranking, table: labels}
  report: {run: report, source: $ranking}
