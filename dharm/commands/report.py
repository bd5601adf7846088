"""Write a model's report: one HTML file that needs nothing else."""

from __future__ import annotations

import logging
import os

from dharm.commands.opening import Model, as_model
from dharm.commands.settings import OutputSettings, ReportSettings
from dharm.options import public
from dharm.report.document import page
from dharm.store.locations import Location
from dharm.store.outputs import check_file_output, whole_file

log = logging.getLogger("dharm")

SUFFIXES = (".html", ".htm")


@public(OutputSettings, ReportSettings)
def report(
    model: Model, output: Location, *, overwrite: bool = False, title: str | None = None
) -> None:
    """Write a page for exploring `model` to `output`, a path or URL that ends in .html."""
    output = os.fspath(output)
    check_file_output(output, SUFFIXES, overwrite)
    content = page(as_model(model), title).encode()
    with whole_file(output) as file:
        file.write(content)
    log.info(f"wrote {output} ({len(content) / 1e6:.1f} MB); open it in a browser")
