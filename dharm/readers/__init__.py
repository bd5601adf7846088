"""Other programs' files, read as documents.

`discovery` finds the files, and `recognition` their formats. A document then goes one way:

1. `files` gives its bytes or lines, unpacked by `compression`.
2. The reader that `formats` lists for it yields `records.Rows`, with values as the file has them.
3. `columns` picks those that were asked for, as typed `records.Records`.

Readers know nothing of workers: `dharm.corpus.dividing` shares the work out. A new format is a
reader, a row in `formats.FORMATS` and a choice of `--format`.
"""
