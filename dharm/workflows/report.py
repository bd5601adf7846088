"""Write a model's report: one HTML file that needs nothing else."""

import logging
import os

from dharm.formats.writers import check_file_output, whole_file
from dharm.reporting import page
from dharm.store.locations import Location
from dharm.workflows.models import Model, as_model

log = logging.getLogger("dharm")

SUFFIXES = (".html", ".htm")


def report(
    model: Model, output: Location, *, overwrite: bool = False, title: str | None = None
) -> None:
    """Write a page for exploring the topics to `output`, a path or URL that ends in .html."""
    output = os.fspath(output)
    check_file_output(output, SUFFIXES, overwrite)
    content = page(as_model(model), title).encode()
    with whole_file(output) as file:
        file.write(content)
    log.info(f"wrote {output} ({len(content) / 1e6:.1f} MB); open it in a browser")
