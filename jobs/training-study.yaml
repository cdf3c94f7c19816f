# yaml-language-server: $schema=../schemas/job.schema.json
# The training experiment of Yuh et al. on simulated learners. It takes about 15 core-minutes.
output: results/training-study

steps:
  # 11 against 12 people, as in the paper, and a larger study.
  power:
    run: study
    design: training
    grid: {n: [11, 30]}
    replicates: 1000

  # Any difference between the policies comes from the model of learners. In the first of these
  # it cannot exist.
  assumptions:
    run: study
    design: training
    replicates: 1000
    grid:
      learners:
        indifferent: {help_to_novices: 1, help_to_experts: 1, miscalibration_cost: 0, bias_correction: 0}
        usual: {}
        assistance-helps: {help_to_novices: 4, help_to_experts: 2}
        assistance-harms: {help_to_novices: 0, help_to_experts: 0}
        bias-matters: {confidence_bias: 40, miscalibration_cost: 2, bias_correction: 0.3}
        overconfident: {help_to_novices: 0, help_to_experts: 0, spread: 0.15, initial_confidence: 90, confidence_rate: 0.02, miscalibration_cost: 0}

  # Search the policy's thresholds, and run the best again on fresh seeds.
  thresholds:
    run: study
    design: training
    replicates: 100
    maximize: score_gain
    grid:
      policy.score: [500, 650, 810, 900, 960]
      policy.confidence: [30, 56, 80]
      policy.change: [100, 186, 400]

  report: {run: report, source: [$power, $assumptions, $thresholds]}
