"""The `dharm` command: results on stdout, progress on stderr, and no traceback for a mistake."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import Any

from dharm.cli import commands
from dharm.cli.parser import build_parser
from dharm.errors import DharmError, InputError
from dharm.system.interrupts import termination_as_interrupt
from dharm.system.startup import importing, keep_pandas_from_arrow, spare_the_collector


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        return f"warning: {message}" if record.levelno == logging.WARNING else message


def program() -> int:
    """`main`, for a process that does nothing else."""
    spare_the_collector()
    return main(is_alone=True)


def main(argv: Sequence[str] | None = None, is_alone: bool = False) -> int:
    """Run one command, and return its exit status. With `is_alone`, the process is dharm's own."""
    arguments = vars(build_parser().parse_args(argv))
    command = arguments.pop("command")
    log, handler = logging.getLogger("dharm"), logging.StreamHandler()
    handler.setFormatter(_Plain())
    handler.addFilter(lambda record: not getattr(record, "repeats_a_bar", False))
    log.addHandler(handler)
    log.setLevel(logging.WARNING if arguments.pop("quiet", False) else logging.INFO)
    status = 0
    try:
        with termination_as_interrupt():
            status = _run(command, arguments, is_alone)
        sys.stdout.flush()
    except DharmError as error:
        log.error(f"dharm: error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        log.error("dharm: interrupted")
        return 1
    except MemoryError:
        log.error("dharm: error: out of memory; try fewer --topics or --max-words")
        return 1
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        log.removeHandler(handler)
    return status


def _run(command: str, arguments: dict[str, Any], is_alone: bool) -> int:
    if command == "completion":
        from dharm.cli.completion import script

        print(script(**arguments))
        return 0
    if is_alone:
        with importing():
            keep_pandas_from_arrow()
            commands.function_of(command)
    return commands.run(command, arguments)
