"""Declare one command for argparse. Its options come from the settings classes."""

import argparse
import dataclasses
from collections.abc import Callable, Container
from typing import Any

from dharm.cli.examples import epilog
from dharm.commands.settings import READING_OPTIONS, OutputSettings
from dharm.options import Settings, flag, help_of, value_type
from dharm.parallel.placement import Placement
from dharm.readers.settings import IngestSettings

INPUTS = "a corpus, or raw files, folders or globs"


class CommandParser(argparse.ArgumentParser):
    """The parser of one command."""

    intermixed = False  # Whether options may stand within a list of positional arguments.

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not self.intermixed:
            return super().parse_known_args(args, namespace)
        self.intermixed = False  # Some versions of argparse call back here.
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self.intermixed = True


class Command:
    """Adds one command to the parser, and then its arguments.

    An option that is not given is left out, so that the settings' own default applies.
    """

    def __init__(self, commands: Any, name: str, summary: str, model: bool = False) -> None:
        self.parser: CommandParser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=epilog(name),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        self.parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")
        if model:
            self.parser.add_argument("model", metavar="MODEL")

    def argument(self, name: str, metavar: str, **details: Any) -> "Command":
        self.parser.add_argument(name, metavar=metavar, **details)
        return self

    def inputs(self, help: str) -> None:
        self.parser.add_argument("inputs", metavar="INPUT", nargs="+", help=help)

    def output(self, metavar: str, help: str, required: bool = True) -> None:
        self.parser.add_argument("-o", "--output", metavar=metavar, help=help, required=required)
        self.options(OutputSettings)

    def json(self) -> None:
        self.parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")

    def applies_model(self, own: type[Settings]) -> None:
        """The inputs and options of a command that reads documents with a trained model."""
        self.inputs(INPUTS)
        self.reads_as_model(own)

    def reads_as_model(self, own: type[Settings]) -> None:
        """The same options, for a command that declares its own inputs."""
        self.options(own)
        self.options(
            IngestSettings, "reading raw files (default: as the model did)", READING_OPTIONS
        )
        self.options(Placement, "where to run")

    def options(
        self, settings: type[Settings], title: str | None = None, only: Container[str] | None = None
    ) -> None:
        """A flag for each option of `settings`, or `only` for some, under the heading `title`."""
        group = self.parser.add_argument_group(title) if title else self.parser
        for field in dataclasses.fields(settings):
            if only is None or field.name in only:
                group.add_argument(flag(field.name), **_argument(field))


def _argument(field: dataclasses.Field[Any]) -> dict[str, Any]:
    details, (kind, several) = field.metadata["option"], value_type(field)
    if kind is bool:
        one_way = field.default is False
        action = "store_true" if one_way else argparse.BooleanOptionalAction
        return {"action": action, "help": details.help}
    return {
        "action": "append" if several else "store",
        "type": _number_or(kind, details.choices) if kind is not str else str,
        "choices": details.choices if kind is str and details.choices else None,
        "metavar": details.metavar,
        "help": help_of(field),
    }


def _number_or(kind: type, words: tuple[str, ...]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        return text if text in words else kind(text)

    parse.__name__ = " or ".join([kind.__name__, *words])  # argparse names it in its message.
    return parse
