"""For `dask scheduler --preload` alone: importing this keeps schedulers from serving HTTP."""

from dharm.parallel.internals import disable_scheduler_http

disable_scheduler_http()
