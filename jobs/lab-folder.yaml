# yaml-language-server: $schema=../schemas/job.schema.json
# A study that is still collecting data. Run it again after each session: it imports the new files,
# and computes only their rows and columns. The files in simulated-logs are simulated.
output: results/lab-folder

steps:
  trials:
    run: import
    source: simulated-logs/P{participant}/trial_{trial}.csv
    variables: simulated-logs/participants.csv
    append: true

  dtw:
    run: distances
    source: $trials
    scale: zscore
    extend: true

  table: {run: export, source: $dtw}
