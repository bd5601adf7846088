#!/bin/bash
# Train until done, over as many time limits as it takes. From a copy of this folder on a shared
# file system, with dharm's environment active:
#
#     sbatch train.sbatch JOBS CORPUS -o MODEL [OPTION]...
#
# This job holds the driver and the scheduler. It submits JOBS worker jobs, as in jobqueue.yaml.
#
#SBATCH --job-name=dharm
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=dharm-%j.out
set -u
jobs=${1:?usage: sbatch train.sbatch JOBS CORPUS -o MODEL [OPTION]...}
shift

python launch.py "$jobs" train "$@" --resume &
driver=$!

# USR1 comes five minutes before the time limit. On SIGTERM dharm saves a checkpoint and stops.
out_of_time=false
trap 'out_of_time=true; kill -TERM "$driver"' USR1
# To cancel or preempt a job, Slurm signals the driver too. Outlive it, so that it can save.
trap : TERM

# A signal ends `wait` early, so wait until the driver is gone, and then ask for its status.
while kill -0 "$driver" 2>/dev/null; do wait "$driver"; done
wait "$driver"
status=$?

# Status 2 is a wrong option or input, which another run would not mend.
if $out_of_time && ((status != 0 && status != 2)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
