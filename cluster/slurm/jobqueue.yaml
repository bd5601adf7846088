# One worker job. Each key is an option of dask_jobqueue.SLURMCluster.
jobqueue:
  slurm:
    name: dharm-worker
    cores: 8
    processes: 8  # The same as cores: one thread a worker.
    memory: 16GiB  # For the whole job.
    walltime: "04:00:00"  # No shorter than --time in train.sbatch.
    queue: null
    account: null
    interface: null  # The fast network, such as ib0.
    death-timeout: 60  # Workers that start after their driver has gone give up their nodes.
    log-directory: logs
    shared-temp-directory: .  # Holds the job's TLS key, which only its owner can read.
    job-script-prologue:
      - export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
      - export DASK_DISTRIBUTED__WORKER__LIFETIME__DURATION=None  # Nobody would replace them.
    # This worker serves no HTTP, which TLS would not guard.
    worker-extra-args: [--no-dashboard, --worker-class, dharm.parallel.internals.Worker]
    scheduler-options:
      dashboard: false
