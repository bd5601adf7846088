"""Load the libraries that `segmenters` and `stemming` use, and check their versions.

Their dictionaries decide what a word is, so a tokeniser stores their versions.
"""

import functools
import importlib
import importlib.util
import logging
from importlib import metadata
from types import ModuleType

from dharm.errors import InputError

log = logging.getLogger("dharm")

SEGMENTERS = {"jieba": "rjieba", "icu": "icu4py"}  # the package of each
STEMMER = "PyStemmer"
KOREAN_ANALYSER = "kiwipiepy"
_MODULES = {"icu4py": "icu4py.breakers", STEMMER: "Stemmer"}


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def load(package: str) -> ModuleType:
    try:
        return importlib.import_module(_MODULES.get(package, package))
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
