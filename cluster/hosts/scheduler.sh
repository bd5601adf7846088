#!/bin/sh
# Start the scheduler on one address of this host. Further options go to `dask scheduler`.
set -eu
address=${1:?usage: scheduler.sh HOST:PORT [OPTION]...}
shift

# Dask serves its status pages to anyone, with or without TLS, so they stay on loopback.
exec dask scheduler --host "$address" --no-dashboard --dashboard-address 127.0.0.1:0 "$@"
