# yaml-language-server: $schema=../schemas/job.schema.json
# From recorded episodes to features, clusters and a pool to label. The example episodes are
# simulated: record more with pickplace_cans.py, and name them as the source.
seed: 0
output: results/robot-pool

steps:
  features: {run: features, source: example-pool/pool.hdf5}
  clusters: {run: cluster, source: $features, k: 4, resamples: 50}

  # The same three matrices serve again.
  safety-first:
    run: cluster
    source: $features
    k: 4
    criteria: {safety: 3, efficiency: 1, quality: 1}

  pool: {run: sample, source: $features, clusters: $clusters, n: 12}
  table: {run: export, source: $pool}
  keyframes: {run: export, source: $pool, table: keyframes}
  report: {run: report, source: [$clusters, $safety-first, $pool, $features]}
