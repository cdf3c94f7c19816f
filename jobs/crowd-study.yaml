# yaml-language-server: $schema=../schemas/job.schema.json
# Ranking quality against labels bought, from 1,000 simulated labelers on 10,000 simulated
# trajectories. It takes about 7 core-minutes.
output: results/crowd-study

steps:
  crowd:
    run: study
    design: crowd
    fixed: {trajectories: 10000, n: 1000}
    grid:
      labels: [15000, 30000, 60000, 120000]
      strategy: [baseline, farpls, active]
    size: labels
    replicates: 3

  table: {run: export, source: $crowd}
  report: {run: report, source: $crowd}
