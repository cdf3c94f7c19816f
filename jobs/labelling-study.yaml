# yaml-language-server: $schema=../schemas/job.schema.json
# The FARPLS experiment on simulated labelers. It takes about 10 core-minutes.
output: results/labelling-study

steps:
  # 21 against 21 people with 115 prompts each, as in the paper, and other group sizes.
  power:
    run: study
    design: labelling
    grid: {n: [10, 21, 35]}
    replicates: 500

  # The strategy without each of its six metrics in turn.
  ablation:
    run: study
    design: labelling
    replicates: 300
    grid:
      metrics:
        all: [coverage, familiarity, distance, pair_disagreement, cluster_disagreement, count]
        no coverage: [familiarity, distance, pair_disagreement, cluster_disagreement, count]
        no familiarity: [coverage, distance, pair_disagreement, cluster_disagreement, count]
        no distance: [coverage, familiarity, pair_disagreement, cluster_disagreement, count]
        no pair disagreement: [coverage, familiarity, distance, cluster_disagreement, count]
        no cluster disagreement: [coverage, familiarity, distance, pair_disagreement, count]
        no count: [coverage, familiarity, distance, pair_disagreement, cluster_disagreement]

  # What the prompts do on their own, and what the aids do.
  parts:
    run: study
    design: labelling
    grid: {strategy: [farpls, baseline], aids: [true, false]}
    replicates: 300

  report: {run: report, source: [$power, $ablation, $parts]}
