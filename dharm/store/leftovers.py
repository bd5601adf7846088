"""Remove what killed runs have left on an object store, where age is all there is to go by."""

import contextlib
import re
import time
from collections.abc import Callable

from dharm.errors import DharmError
from dharm.store import locations
from dharm.system.drafts import ABANDONED_SECONDS


def remove_stale_objects(location: str, is_published: Callable[[str], bool]) -> None:
    for name in locations.names_in(location):
        stage = locations.join(location, name)
        if not re.fullmatch(r"content-[0-9a-f]+", name) or is_published(stage):
            continue
        system, root = locations.file_system(locations.join(stage, "zarr.json"))
        with (
            contextlib.suppress(DharmError, NotImplementedError),
            locations.storage_errors(stage, "read"),
        ):
            if time.time() - system.modified(root).timestamp() > ABANDONED_SECONDS:
                locations.remove(stage)
