#!/bin/bash
# `sbatch retrain.sbatch JOB.toml` does a round now and queues the next. Keep this file where the
# nodes can read it. To end the series, `scancel` the job that waits.
#SBATCH --job-name=dharm-retrain
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@300
#SBATCH --output=dharm-retrain-%j.log
set -euo pipefail

# The next job gets this one's place and size, whether they were set above or on the command line.
# They come from Slurm's record: which variables it sets depends on the site and the options.
record=$(scontrol show job "$SLURM_JOB_ID")
options=()
for pair in Partition:partition Account:account QOS:qos CPUs/Task:cpus-per-task TimeLimit:time \
    MinMemoryNode:mem MinMemoryCPU:mem-per-cpu; do
    if [[ $record =~ [[:space:]]${pair%:*}=([^[:space:]\(]+) ]]; then
        options+=("--${pair#*:}=${BASH_REMATCH[1]}")
    fi
done

# The file that was submitted. $0 is a copy in the spool of this node, which goes with the job.
script=$(sed -n 's/^ *Command=//p' <<<"$record")
script=${script%" $*"} # Some versions of Slurm add the arguments.

# Queued first, so that a round that fails does not end the series.
sbatch --begin="now+${DHARM_EVERY:-7days}" --dependency="afterany:$SLURM_JOB_ID" \
    "${options[@]}" "$script" "$@"
exec dharm run "$@"
