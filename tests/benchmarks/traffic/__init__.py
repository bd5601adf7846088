"""The bytes of a training step on the large corpus, and a projection of how busy workers stay.

1. Bytes are counted through the driver, both ways, in a default run on two worker processes. With
   `--beside FOLDER`, the same is run from the source of another version.
2. The parts of a step are measured in one process, and `projection.py` puts them together for
   clusters that this machine is too small for. It lists what that assumes.
3. The same formula is held against real Dask workers, each behind a link that `tc` limits.

It needs Linux with `ip`, `tc`, `unshare` and `nsenter`, and the right to make user namespaces.
"""
