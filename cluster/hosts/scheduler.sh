#!/bin/sh
# Start the scheduler on one address of this host. Further options go to `dask scheduler`.
# It admits only those who have the certificates in $DASK_CONFIG, which its first start makes.
set -eu
address=${1:?usage: scheduler.sh HOST:PORT [OPTION]...}
shift

here=$(dirname "$0")
. "$here/settings.sh"
if [ ! -e "$DASK_CONFIG" ]; then
    mkdir -p "$(dirname "$DASK_CONFIG")"
    "$here/../tls/make-certificates.sh" "$DASK_CONFIG" 3650 "$DASK_CONFIG"
fi
require_certificates
echo "Workers and drivers need a copy of $DASK_CONFIG, and drivers DASK_CONFIG=$DASK_CONFIG" >&2

# TLS does not guard Dask's HTTP pages, so the preload leaves them out unless they are asked for.
case " $* " in
*" --dashboard"*) ;;
*) set -- --no-dashboard --preload dharm.parallel.no_http "$@" ;;
esac
exec dask scheduler --host "$address" --dashboard-address 127.0.0.1:0 "$@"
