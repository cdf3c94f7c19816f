# yaml-language-server: $schema=../schemas/job.schema.json
# A power analysis with a design of one's own. It takes about ten seconds.
output: results/power

steps:
  power:
    run: study
    design: two_groups.py:design
    grid: {n: [10, 20, 30, 45, 65, 90], effect: [0.5, 0.8]}
    null_with: {effect: 0}
    replicates: 2000

  table: {run: export, source: $power}
  report: {run: report, source: $power}
