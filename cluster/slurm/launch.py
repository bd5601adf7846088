"""Run a dharm command on workers that Slurm grants: python launch.py JOBS COMMAND [ARGUMENT]...

The scheduler lives in this process. Each run makes its own TLS key, since other users can reach
the ports of a shared cluster.
"""

import sys
from pathlib import Path

import dask
import yaml
from dask_jobqueue import SLURMCluster

from dharm.cli import main
from dharm.parallel.internals import Scheduler

if len(sys.argv) < 3 or not sys.argv[1].isdigit():
    print(__doc__, file=sys.stderr)
    sys.exit(2)
jobs, *command = sys.argv[1:]

settings = yaml.safe_load(Path(__file__).with_name("jobqueue.yaml").read_text())
dask.config.update(dask.config.config, settings)
dask.config.set(
    {
        # Training steps are not tasks, so the scheduler would take a busy cluster for an idle one.
        "distributed.scheduler.idle-timeout": None,
        "distributed.scheduler.no-workers-timeout": None,
        # Otherwise it keeps its last thousand messages to each worker, arguments and all.
        "distributed.admin.low-level-log-length": 0,
    }
)

with SLURMCluster(security=True, scheduler_cls=Scheduler) as cluster:
    cluster.scale(jobs=int(jobs))
    keys = cluster.security
    tls = {"ca-file": keys.tls_ca_file, "client.cert": keys.tls_client_cert}
    tls["client.key"] = keys.tls_client_key
    dask.config.set({f"distributed.comm.tls.{name}": value for name, value in tls.items()})
    status = main([*command, "--scheduler", cluster.scheduler_address])
sys.exit(status)
