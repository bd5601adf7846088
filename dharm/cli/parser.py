"""The commands and their arguments."""

import argparse
from typing import Any

from dharm.cli.examples import epilog
from dharm.cli.grammar import INPUTS, Command, CommandParser
from dharm.commands.settings import (
    ATTRIBUTE_OPTIONS,
    AppendSettings,
    AssignSettings,
    EditSettings,
    EvaluateSettings,
    GroupsSettings,
    IndexSettings,
    MatrixSettings,
    OutputSettings,
    PredictSettings,
    PruneSettings,
    QuerySettings,
    ReportSettings,
    RoundSettings,
    RunSettings,
    TopicsSettings,
    TransformSettings,
    TrendsSettings,
)
from dharm.parallel.placement import Placement
from dharm.readers.settings import IngestSettings
from dharm.training.settings import TrainSettings
from dharm.version import __version__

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
        dest="command", required=True, metavar="COMMAND", parser_class=CommandParser
    )

    demo = Command(commands, "demo", "train on the docstrings of the installed libraries")
    demo.output("MODEL", "also save the model here", required=False)

    ingest = Command(commands, "ingest", "store raw files as a corpus")
    ingest.inputs("raw files, folders or globs")
    ingest.output("CORPUS", "a path or URL")
    ingest.options(AppendSettings)
    ingest.options(IngestSettings, "reading")
    ingest.options(Placement, "where to run")

    train = Command(commands, "train", "train a model")
    train.inputs(INPUTS)
    train.output("MODEL", "a path or URL")
    train.options(TrainSettings, "the model")
    train.options(IngestSettings, "reading raw files")
    train.options(RunSettings, "long runs")
    train.options(Placement, "where to run")

    topics = Command(commands, "topics", "print each topic's words and share", model=True)
    topics.options(TopicsSettings)
    topics.options(GroupsSettings)
    topics.json()

    edit = Command(commands, "edit", "merge, split or hide topics, without training", model=True)
    edit.parser.intermixed = True
    edit.argument("corpus", "CORPUS", nargs="*", default=[], help=f"for splitting: {INPUTS}")
    edit.output("MODEL2", "a path or URL; without it, a job's home gets a new version", False)
    edit.reads_as_model(EditSettings)

    profile = Command(
        commands, "profile", "print the words and topics of an author, label or period", model=True
    )
    profile.argument("field", "F", help="a category, tags or time field")
    profile.argument("value", "VALUE", nargs="?", help="one of its values (default: each in turn)")
    profile.options(TopicsSettings)
    profile.json()

    assign = Command(commands, "assign", "write each document's topic", model=True)
    assign.parser.intermixed = True
    assign.argument("inputs", "INPUT", nargs="*", default=[], help=f"{INPUTS}; a home needs none")
    assign.output("OUT", "a .csv or .parquet")
    assign.reads_as_model(AssignSettings)

    transform = Command(commands, "transform", "write each document's code", model=True)
    transform.output("OUT", "a .npy, .parquet, .csv or .zarr")
    transform.applies_model(TransformSettings)

    predict = Command(commands, "predict", "predict a label, tags or a period", model=True)
    predict.output("OUT", "a .csv or .parquet")
    predict.applies_model(PredictSettings)

    search = Command(commands, "search", "find documents by words and topics, or words", model=True)
    search.parser.intermixed = True
    search.parser.usage = _SEARCH_USAGE
    text_help = f"{INPUTS}, and then the text in quotes; a job's home needs no CORPUS"
    search.argument("inputs", "CORPUS TEXT", nargs="*", default=[], help=text_help)
    search.json()
    search.options(QuerySettings)
    search.reads_as_model(IndexSettings)

    evaluate = Command(commands, "evaluate", "score a model on other documents", model=True)
    evaluate.json()
    evaluate.applies_model(EvaluateSettings)
    evaluate.options(IngestSettings, "fields to judge by that the model lacks", ATTRIBUTE_OPTIONS)

    trends = Command(commands, "trends", "say which topics rise and fall", model=True)
    trends.parser.intermixed = True
    trends.argument("inputs", "CORPUS", nargs="*", default=[], help=f"{INPUTS} (default: its own)")
    trends.json()
    trends.options(OutputSettings)
    trends.reads_as_model(TrendsSettings)
    trends.options(IngestSettings, "columns of raw files that the model lacks", ATTRIBUTE_OPTIONS)

    report = Command(commands, "report", "write one HTML page about a model", model=True)
    report.output("OUT", "an .html file")
    report.options(ReportSettings)

    export = Command(commands, "export", "write a corpus's counts as a matrix")
    export.argument("corpus", "CORPUS")
    export.output("OUT", "an .mtx or .npz")
    export.options(MatrixSettings)

    name = Command(commands, "name", "give a topic a name", model=True)
    name.argument("topic", "TOPIC", type=int, help="its id")
    name.argument("name", "NAME", help='"" takes it away')

    _job_commands(commands)

    info = Command(commands, "info", "print facts about a corpus or a model")
    info.argument("store", "CORPUS|MODEL")
    info.json()

    completion = Command(commands, "completion", "print a script that completes these commands")
    completion.parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    return parser


def _job_commands(commands: Any) -> None:
    def of_home(name: str, summary: str) -> Command:
        return Command(commands, name, summary).argument("home", "HOME")

    run = Command(commands, "run", "do one round of a scheduled job").argument("job", "JOB.toml")
    run.options(RoundSettings)
    run.json()
    run.options(Placement, "where to run (default: as the job file says)")

    of_home("versions", "list a job's versions").json()
    compare = of_home("compare", "say what changed from one version to another")
    compare.argument("old", "OLD", type=int, nargs="?", default=None, help="default: NEW's parent")
    compare.argument("new", "NEW", type=int, nargs="?", default=None, help="default: the live one")
    compare.json()
    of_home("promote", "make a version live").argument("version", "VERSION", type=int)
    of_home("rollback", "go back to the version that was live before")
    of_home("prune", "delete old versions").options(PruneSettings)
    of_home("pin", "keep a version from being pruned").argument("version", "VERSION", type=int)
    of_home("unpin", "let a version be pruned again").argument("version", "VERSION", type=int)

    of_home("batches", "list what a job has read, and what it has set aside").json()
    of_home("accept", "take in a batch that was set aside, held back or rolled back").argument(
        "batch", "BATCH", type=int
    )
    of_home("drop", "leave a batch out for good").argument("batch", "BATCH", type=int)

    delete = Command(commands, "delete", "take documents out of a corpus")
    delete.parser.intermixed = True
    delete.argument("corpus", "CORPUS|HOME").argument("ids", "ID", nargs="*", default=[])
    delete.argument("--ids", "FILE", dest="listed", help="a file with one id a line")
    delete.options(Placement, "where to run")

    compact = Command(commands, "compact", "merge small shards, and erase deleted documents")
    compact.argument("corpus", "CORPUS|HOME").options(Placement, "where to run")
