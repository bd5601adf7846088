"""Named sets of training options: dharm's own, and those of the two papers."""

from typing import Any

_DEFAULT: dict[str, Any] = {
    "objective": "pl",
    "counts": "log",
    "scale": "length",
    "potentials": "fitted",
    "pin_last": False,
    "start": "spectral",
    "step_size": "adaptive",
    "readout": "topics",
}
_PAPERS: dict[str, Any] = {
    "gradient": "cd",
    "counts": "raw",
    "scale": "none",
    "potentials": "constant",
    "pin_last": True,
    "start": "random",
    "step_size": "plain",
    "momentum": 0.9,
    "batch": 0,
    "readout": "weights",
}
PRESETS: dict[str, dict[str, Any]] = {
    "default": _DEFAULT,
    "lognormal": {**_PAPERS, "objective": "ml", "epochs": 3000.0},
    "random-field": {**_PAPERS, "objective": "pl", "epochs": 1000.0},
}
