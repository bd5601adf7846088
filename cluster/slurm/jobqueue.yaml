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
    # Dask serves its status pages to anyone, with or without TLS, so they stay on loopback.
    worker-extra-args: [--no-dashboard, --dashboard-address, "127.0.0.1:0"]
    scheduler-options:
      dashboard: false
      dashboard_address: "127.0.0.1:0"
# Otherwise the scheduler keeps its last thousand messages to each worker, arguments and all.
distributed:
  admin:
    low-level-log-length: 0
