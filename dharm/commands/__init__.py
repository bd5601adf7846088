"""One module for each command. It checks the arguments, has the work done, and writes the output.

To add the command NAME:

1. Declare its options in `settings.py`.
2. Write the function NAME in NAME.py here, with `@public(...)` and a keyword for each option.
   What it computes goes in `dharm.analysis`.
3. Export it in `dharm/__init__.py`.
4. Add it to `dharm/cli/parser.py` and `dharm/cli/examples.py`, and to `dharm/cli/commands.py` if it
   prints a result.

tests/test_keywords.py says what is still missing. The commands of a scheduled job are in
`dharm.jobs`. The keywords of `train`, `demo` and `edit`, which return a `Harmonium`, are in
`dharm.api`.
"""
