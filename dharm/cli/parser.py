"""The command line's grammar. Its options come from the settings classes."""

import argparse
import dataclasses
from collections.abc import Container
from typing import Any

from dharm.cli.examples import epilog
from dharm.formats.settings import IngestSettings
from dharm.options import Settings, flag, value_type
from dharm.parallel.placement import Placement
from dharm.training.settings import TrainSettings
from dharm.version import __version__
from dharm.workflows.settings import (
    ATTRIBUTE_OPTIONS,
    READING_OPTIONS,
    EvaluateSettings,
    IndexSettings,
    PredictSettings,
    QuerySettings,
    RunSettings,
    TopicsSettings,
    TransformSettings,
)

_INPUTS = "a corpus, or raw files, folders or globs"
_SEARCH_USAGE = """%(prog)s MODEL CORPUS (TEXT | --like ID | --topic K) [options]
       %(prog)s MODEL --word W [options]"""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dharm",
        description="Harmonium topic models for large corpora.",
        epilog=epilog("dharm"),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"dharm {__version__}")
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", parser_class=_CommandParser
    )

    demo = _Command(commands, "demo", "train on the docstrings of the installed libraries")
    demo.output("MODEL", "also save the model here", required=False)

    ingest = _Command(commands, "ingest", "store raw files as a corpus")
    ingest.inputs("raw files, folders or globs")
    ingest.output("CORPUS", "a path or URL")
    ingest.switch("--append", "add to the corpus, or create it")
    ingest.options(IngestSettings, "reading")
    ingest.options(Placement, "where to run")

    train = _Command(commands, "train", "train a model")
    train.inputs(_INPUTS)
    train.output("MODEL", "a path or URL")
    train.options(TrainSettings, "the model")
    train.options(IngestSettings, "reading raw files", only=_all_but(IngestSettings, "snippets"))
    train.options(RunSettings, "long runs")
    train.options(Placement, "where to run")

    topics = _Command(commands, "topics", "print each topic's words and share", model=True)
    topics.options(TopicsSettings)
    topics.json()

    profile = _Command(
        commands, "profile", "print the words and topics of an author, label or period", model=True
    )
    profile.parser.add_argument("field", metavar="F", help="a category, tags or time field")
    profile.parser.add_argument(
        "value", metavar="VALUE", nargs="?", help="one of its values (default: each in turn)"
    )
    profile.options(TopicsSettings)
    profile.json()

    transform = _Command(commands, "transform", "write each document's code", model=True)
    transform.output("OUT", "a .npy, .parquet, .csv or .zarr")
    transform.applies_model(TransformSettings)

    predict = _Command(commands, "predict", "predict a label, tags or a period", model=True)
    predict.output("OUT", "a .csv or .parquet")
    predict.applies_model(PredictSettings)

    search = _Command(commands, "search", "find similar documents or words", model=True)
    search.parser.intermixed = True
    search.parser.usage = _SEARCH_USAGE
    search.parser.add_argument(
        "inputs",
        metavar="CORPUS TEXT",
        nargs="*",
        default=[],
        help=f"{_INPUTS}, and then the text in quotes; a job's home needs no CORPUS",
    )
    search.json()
    search.options(QuerySettings)
    search.reads_as_model(IndexSettings)

    evaluate = _Command(commands, "evaluate", "score a model on other documents", model=True)
    evaluate.json()
    evaluate.applies_model(EvaluateSettings)
    evaluate.options(IngestSettings, "fields to judge by that the model lacks", ATTRIBUTE_OPTIONS)

    report = _Command(commands, "report", "write one HTML page about a model", model=True)
    report.output("OUT", "an .html file")
    report.parser.add_argument("--title", metavar="T", help="the page's heading")

    export = _Command(commands, "export", "write a corpus's counts as a matrix")
    export.parser.add_argument("corpus", metavar="CORPUS")
    export.output("OUT", "an .mtx or .npz")
    export.parser.add_argument("--field", metavar="F", help="the field (default: the words)")

    info = _Command(commands, "info", "print facts about a corpus or a model")
    info.parser.add_argument("store", metavar="CORPUS|MODEL")
    info.json()

    completion = _Command(commands, "completion", "print a script that completes these commands")
    completion.parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    return parser


def _all_but(settings: type[Settings], name: str) -> list[str]:
    return [field.name for field in dataclasses.fields(settings) if field.name != name]


class _CommandParser(argparse.ArgumentParser):
    intermixed = False  # Whether options may stand within a list of positional arguments.

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if not self.intermixed:
            return super().parse_known_args(args, namespace)
        self.intermixed = False  # Some versions of argparse call back here.
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self.intermixed = True


class _Command:
    """An option that is not given is left out, so that the settings' own default applies."""

    def __init__(self, commands: Any, name: str, summary: str, model: bool = False) -> None:
        self.parser: _CommandParser = commands.add_parser(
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

    def inputs(self, help: str) -> None:
        self.parser.add_argument("inputs", metavar="INPUT", nargs="+", help=help)

    def output(self, metavar: str, help: str, required: bool = True) -> None:
        self.parser.add_argument("-o", "--output", metavar=metavar, help=help, required=required)
        self.switch("--overwrite", "replace the output if it exists")

    def switch(self, name: str, help: str) -> None:
        self.parser.add_argument(name, action="store_true", help=help)

    def json(self) -> None:
        self.parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")

    def applies_model(self, own: type[Settings]) -> None:
        self.inputs(_INPUTS)
        self.reads_as_model(own)

    def reads_as_model(self, own: type[Settings]) -> None:
        self.options(own)
        self.options(
            IngestSettings, "reading raw files (default: as the model did)", READING_OPTIONS
        )
        self.options(Placement, "where to run")

    def options(
        self, settings: type[Settings], title: str | None = None, only: Container[str] | None = None
    ) -> None:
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
    shown = field.default not in (None, ()) and "default" not in details.help
    return {
        "action": "append" if several else "store",
        "type": kind,
        "choices": details.choices or None,
        "metavar": details.metavar,
        "help": details.help + (f" (default: {field.default})" if shown else ""),
    }
