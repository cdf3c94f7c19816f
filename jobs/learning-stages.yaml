# yaml-language-server: $schema=../schemas/job.schema.json
# The learning-stage study on simulated learners, with a policy of your own beside the paper's, and
# the paper's classifier beside the default one. It takes about ten seconds.
seed: 0
output: results/learning-stages

steps:
  study:
    run: simulate
    task: quadrotor
    participants: 36
    setup:
      assistance: {share: 0.4}
      protocol:
        groups:
          performance: performance
          self-confidence: self-confidence
          help-when-unsure:
            confidence: 40
            table:
              - {confidence: low, modes: [shared]}
              - {modes: [manual]}

  stages: {run: classify, source: $study, per_stage: 8}
  by-the-paper: {run: classify, source: $study, per_stage: 8, preset: paper}
  groups: {run: compare, source: $study, by: group}
  modes: {run: compare, source: $study, by: mode}
  similar: {run: neighbors, source: $study, k: 3, channels: [x, y], window: 40}

  table: {run: export, source: $stages}
  report: {run: report, source: [$stages, $by-the-paper, $groups, $modes, $similar]}
