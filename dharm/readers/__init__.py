"""Other programs' files, read as documents.

`discovery` finds the files, and `recognition` their formats. A document then goes one way:

1. `files` gives its bytes or lines.
2. The reader that `formats` lists for it yields `rows.Rows`, with values as the file has them.
3. `columns` checks that those asked for exist, and `records` makes typed `Records` of them.

Readers know nothing of workers: `dharm.corpus.dividing` shares the work out. A new format is a
reader, a row in `formats.FORMATS` and a choice of `--format`.
"""
