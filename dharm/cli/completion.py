"""A script with which a shell completes commands, options and paths without starting Python."""

import argparse
from typing import Any

import shtab

from dharm.cli.parser import build_parser

# A value whose name in the help has one of these words is a path.
_PATHS = {"CORPUS", "FILE", "HOME", "INPUT", "JOB", "MODEL", "OUT", "PATH"}


def script(shell: str) -> str:
    parser = build_parser()
    _mark_paths(parser)
    return str(shtab.complete(parser, shell))


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    action: Any
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _mark_paths(command)
        elif any(name in str(action.metavar) for name in _PATHS):
            action.complete = shtab.FILE
