#!/usr/bin/env bash
# Runs pickplace_cans.py as a job array, one shard for each task:
#
#   sbatch --array=0-7 jobs/pickplace_cans.sbatch FOLDER record [--episodes N] [--videos FOLDER]
#   sbatch --array=0-7 jobs/pickplace_cans.sbatch FOLDER replay INPUT.hdf5 [--videos FOLDER]
#
# Submit from the repository's root, or name the script in PICKPLACE_CANS. To finish after a
# failure, submit the same whole array again: finished shards are skipped.
#SBATCH --job-name=pickplace-cans
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=3G
#SBATCH --time=2:00:00
set -euo pipefail

die() { echo "error: $*" >&2; exit 1; }

# SLURM runs a copy of this file, so the script cannot be found beside it.
script=${PICKPLACE_CANS:-jobs/pickplace_cans.py}

(($# >= 2)) || die "give the output folder, then record or replay and their options."
[[ ${SLURM_ARRAY_TASK_MIN:-} == 0 && $SLURM_ARRAY_TASK_COUNT == $((SLURM_ARRAY_TASK_MAX + 1)) ]] ||
    die "submit with --array=0-N, with no gaps: the array's size is the number of shards."
[[ -f $script ]] || die "$script is missing. Submit from the repository's root."
command -v uv >/dev/null || die "uv is not on the PATH."

# The software renderer would otherwise start a thread for each core of the node.
export LP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1} OMP_NUM_THREADS=1

exec uv run --script "$script" "${@:2}" --output "$1/shard_$SLURM_ARRAY_TASK_ID.hdf5" \
    --shard "$SLURM_ARRAY_TASK_ID" --shards "$SLURM_ARRAY_TASK_COUNT"
