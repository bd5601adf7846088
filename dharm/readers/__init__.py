"""Other programs' files, read as documents.

`discovery` finds the files, and `recognition` their formats. A reader takes one `InputFile` and
yields `Rows`, which `formats.read` turns into typed `Records`. Readers know nothing of workers:
`dharm.corpus.dividing` shares the work out. A new format is a reader, a row in `formats.FORMATS`
and a choice of `--format`.
"""
