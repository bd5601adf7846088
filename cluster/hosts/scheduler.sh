#!/bin/sh
# Start the scheduler on one address of this host. Further options go to `dask scheduler`.
set -eu
address=${1:?usage: scheduler.sh HOST:PORT [OPTION]...}
shift

# Otherwise it keeps its last thousand messages to each worker, arguments and all.
export DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH=0

# Dask serves its status pages to anyone, with or without TLS, so they stay on loopback.
exec dask scheduler --host "$address" --no-dashboard --dashboard-address 127.0.0.1:0 "$@"
