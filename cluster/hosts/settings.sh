# What scheduler.sh and worker.sh tell Dask, over the user's own settings.

DASK_CONFIG=$(realpath -ms "${DASK_CONFIG:-$HOME/.config/dharm/tls}")
export DASK_CONFIG
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True DASK_DISTRIBUTED__COMM__DEFAULT_SCHEME=tls

# Training steps are not tasks, so the scheduler would take a busy cluster for an idle one.
export DASK_DISTRIBUTED__SCHEDULER__IDLE_TIMEOUT=None
export DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT=None
export DASK_DISTRIBUTED__WORKER__LIFETIME__DURATION=None

# Otherwise the scheduler keeps its last thousand messages to each worker, arguments and all.
export DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH=0

require_certificates() {
    if ! grep -Rqs 'ca[-_]file' "$DASK_CONFIG"; then
        echo "$0: there are no TLS settings in $DASK_CONFIG; copy there the folder that" \
            "scheduler.sh makes at its first start, or name another in DASK_CONFIG" >&2
        exit 2
    fi
}
