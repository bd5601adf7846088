#!/bin/sh
# Start worker processes on this host, one a core unless a number is given.
# Further options go to `dask worker`.
set -eu
scheduler=${1:?usage: worker.sh HOST:PORT [PROCESSES [OPTION]...]}
processes=${2:--1} # To Dask, -1 is every core that the affinity mask and the cgroup allow.
shift $(($# > 1 ? 2 : 1))

. "$(dirname "$0")/settings.sh"
require_certificates
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

# The ports are fixed so that a firewall can name them. This class of worker serves no HTTP.
exec dask worker "$scheduler" --nworkers="$processes" --nthreads 1 \
    --worker-port 9000:9499 --nanny-port 9500:9999 \
    --no-dashboard --worker-class dharm.parallel.internals.Worker "$@"
