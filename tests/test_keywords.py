"""An option is declared in a settings class. These tests say where else it must be named."""

import dataclasses
import inspect
import pydoc
import re
import typing

import pytest

import dharm
from dharm.cli.parser import build_parser
from dharm.commands.settings import ATTRIBUTE_OPTIONS, READING_OPTIONS
from dharm.options import value_type
from dharm.readers.settings import IngestSettings

FUNCTIONS = {
    name: value for name in dharm.__all__ if inspect.isfunction(value := getattr(dharm, name))
}
FUNCTIONS |= {"Searcher": dharm.Searcher.__init__, "Searcher.search": dharm.Searcher.search}
(COMMANDS,) = (a.choices for a in build_parser()._actions if a.dest == "command")

each_function = pytest.mark.parametrize("name", FUNCTIONS)


def parameters(name):
    return {k: v for k, v in inspect.signature(FUNCTIONS[name]).parameters.items() if k != "self"}


def where(name):
    return f"`def {name}` in {inspect.getsourcefile(inspect.unwrap(FUNCTIONS[name]))}"


def declared(name):
    """The options that a function should take. A trained model has fixed most ways of reading."""
    assert hasattr(FUNCTIONS[name], "settings"), f"decorate {where(name)} with @public(...)"
    changeable = READING_OPTIONS + (ATTRIBUTE_OPTIONS if name in ("evaluate", "trends") else ())
    return [
        (cls, field)
        for cls in FUNCTIONS[name].settings
        for field in dataclasses.fields(cls)
        if cls is not IngestSettings or "model" not in parameters(name) or field.name in changeable
    ]


def line_for(cls, field):
    kind, several = value_type(field)
    annotation = "Strings" if several else kind.__name__ + " | None" * (field.default is None)
    plain = field.default is False or field.default in (None, ())
    default = repr(field.default) if plain else f"{cls.__name__}.{field.name}"
    return f"    {field.name}: {annotation} = {default},"


@each_function
def test_a_function_lists_its_options_with_their_types_and_defaults(name):
    listed, hints = parameters(name), typing.get_type_hints(FUNCTIONS[name])

    def is_listed(field):
        if field.name not in listed or listed[field.name].default != field.default:
            return False
        wanted = {value_type(field)[0], *([type(None)] if field.default is None else [])}
        return wanted <= {hints[field.name], *typing.get_args(hints[field.name])}

    missing = [line_for(cls, field) for cls, field in declared(name) if not is_listed(field)]
    assert not missing, "\n".join([f"{where(name)} needs these keywords:", *missing])


@each_function
def test_every_keyword_is_a_declared_option(name):
    keywords = {k for k, v in parameters(name).items() if v.kind is not v.POSITIONAL_OR_KEYWORD}
    extra = keywords - {field.name for _, field in declared(name)}
    assert not extra, f"{where(name)} takes {extra}: declare them in a class named in its @public"
    assert typing.Any not in typing.get_type_hints(FUNCTIONS[name]).values()


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"completion"}))
def test_a_command_has_the_options_of_its_function(name):
    assert name in FUNCTIONS, f"add the function {name} to dharm/__init__.py"
    flags = {action.dest for action in COMMANDS[name]._actions if action.option_strings}
    flags -= {"help", "quiet", "as_json", "output", "listed"}
    wanted = {field.name for _, field in declared(name)}
    assert flags == wanted, f"dharm/cli/parser.py must name the same classes as {where(name)}"


@each_function
def test_help_explains_every_parameter(name):
    text = pydoc.plain(pydoc.render_doc(FUNCTIONS[name]))
    silent = [k for k in parameters(name) if not re.search(rf"`{k}`|^ +{k} : .+\n +\w", text, re.M)]
    assert not silent, f"the docstring of {where(name)} does not mention {silent}"


def test_help_gives_limits_choices_and_defaults_in_the_terms_of_python():
    text = dharm.train.__doc__
    assert (
        "topics : int or 'auto', at least 1, at most 20000\n    The number of topics, or auto"
        in text
    )
    assert "objective : 'pl' or 'cl' or 'ml' or 'mcl'" in text
    assert "The bins of `time`" in text


@each_function
def test_a_misspelt_keyword_suggests_the_right_one(name):
    right = list(parameters(name))[-1]
    with pytest.raises(dharm.InputError, match=f"did you mean '{right}'"):
        FUNCTIONS[name](**{right + "x": 1})


def test_a_way_of_reading_that_the_model_has_fixed_is_refused(model, texts):
    with pytest.raises(dharm.InputError, match="--stem cannot be changed: the model has its own"):
        dharm.transform(model, texts, stem=True)


def test_none_stands_for_the_default(model):
    assert dharm.topics(model, words=None) == dharm.topics(model)
