#!/bin/bash
# `sbatch retrain.sbatch JOB.toml` does a round now and queues the next. scancel ends the series.
#SBATCH --job-name=dharm-retrain
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@300
#SBATCH --output=dharm-retrain-%j.log
set -euo pipefail

# Queued first, so that a round that fails does not end the series. The next job gets this one's
# cores, memory and time, whether they were set above or on the command line.
sbatch --begin="now+${DHARM_EVERY:-7days}" --dependency="afterany:$SLURM_JOB_ID" \
    --cpus-per-task="$SLURM_CPUS_PER_TASK" --mem="$SLURM_MEM_PER_NODE" \
    --time="$(squeue --noheader --job "$SLURM_JOB_ID" --format %l)" "$0" "$@"
exec dharm run "$@"
