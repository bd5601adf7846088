"""What every forked worker would otherwise load for itself. No Python thread may start here."""

import gc
import importlib

import numpy as np

from dharm.kernels.rows import take_rows

for name in ("distributed.cli.dask_worker", "pandas", "dharm.commands.train", "pytest"):
    importlib.import_module(name)
take_rows(np.zeros((1, 16), np.float32), np.zeros(1, np.int32))  # Numba sets itself up.
gc.freeze()
