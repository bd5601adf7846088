"""The libraries whose dictionaries and rules decide what a word is, and their versions."""

import functools
import importlib
import logging
from importlib import metadata
from types import ModuleType

from dharm.errors import InputError

log = logging.getLogger("dharm")

_MODULES = {"rjieba": "rjieba", "icu4py": "icu4py.breakers", "PyStemmer": "Stemmer"}


def load(package: str) -> ModuleType:
    try:
        return importlib.import_module(_MODULES[package])
    except ImportError as error:
        raise InputError(
            f"these words are made by the package {package}, which cannot be loaded ({error}); "
            f"run `pip install {package}`, on the workers too"
        ) from error


@functools.cache
def installed_version(package: str) -> str:
    load(package)
    return metadata.version(package)


@functools.cache
def check_version(package: str, stored: str) -> None:
    """Warns once in a process."""
    if (installed := installed_version(package)) != stored:
        log.warning(
            f"the stored words were made by {package} {stored}, and {installed} is installed, so "
            f"a few new words may differ; `pip install {package}=={stored}` rules that out"
        )
