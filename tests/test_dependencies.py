"""pyproject.toml declares whatever the package imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imported():
    for path in (ROOT / "dharm").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def distribution(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = set(map(distribution, project["dependencies"]))
    providers = packages_distributions()
    # Python 3.14 has `compression`, and earlier ones get the same from `backports`.
    foreign = set(imported()) - sys.stdlib_module_names - {"dharm", "compression", "backports"}
    undeclared = {
        name for name in foreign if declared.isdisjoint(map(distribution, providers.get(name, ())))
    }
    assert "llvmlite" in foreign
    assert undeclared == set()
