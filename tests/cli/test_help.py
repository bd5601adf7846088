import shlex
import shutil
import subprocess
import sys

import pytest

from dharm.cli.examples import EXAMPLES
from dharm.cli.parser import build_parser

(COMMANDS,) = (list(a.choices) for a in build_parser()._actions if a.dest == "command")

EVERY_HELP = """
import contextlib, sys
before = set(sys.modules)
from dharm.cli import main
for command in ["", *sys.argv[1:]]:
    with contextlib.suppress(SystemExit):
        main([*command.split(), "--help"])
packages = {name.partition(".")[0] for name in set(sys.modules) - before}
print(*packages - sys.stdlib_module_names, file=sys.stderr)
"""


def test_every_help_has_examples_and_imports_only_the_standard_library():
    command = [sys.executable, "-c", EVERY_HELP, *COMMANDS]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr.split() == ["dharm"]
    assert done.stdout.count("examples:\n  dharm ") == 1 + len(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_are_valid(command):
    examples = [line for lines in EXAMPLES.values() for line in lines if "--help" not in line]
    own = [shlex.split(line.partition(" > ")[0]) for line in examples if line.startswith(command)]
    assert command in {build_parser().parse_args(words).command for words in own}


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sea", ["search"]),
        ("train news.csv --obj", ["--objective"]),
        ("train news.csv --objective m", ["mcl", "ml"]),
        ("train ne", ["news.csv"]),
        ("train news.csv -o mo", ["model"]),
        ("search model ne", ["news.csv"]),
        ("search model news.csv --li", ["--like"]),
        ("completion z", ["zsh"]),
    ],
)
def test_bash_completes(cli, tmp_path, typed, offered):
    (tmp_path / "news.csv").touch()
    (tmp_path / "model").mkdir()
    (tmp_path / "script").write_text(cli("completion", "bash").out)
    session = f"""
        source ./script
        COMP_WORDS=(dharm {typed}) COMP_CWORD={len(typed.split())}
        [[ $(complete -p dharm) =~ -F\\ ([^ ]+) ]] && "${{BASH_REMATCH[1]}}"
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", session], cwd=tmp_path, capture_output=True, text=True)
    assert sorted(done.stdout.split()) == offered


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_accept_their_script(cli, shell):
    script = cli("completion", shell).out
    assert all(command in script for command in COMMANDS)
    if shutil.which(shell):
        subprocess.run([shell, "-n"], input=script, text=True, check=True)
