"""From strings to counted terms.

Start at `tokeniser`. A text loses its `markup`, is cut into `words` (by `segmenters` in some
scripts), loses its `stop_words`, may go through `stemming` and `phrases`, and is counted.
`scanning` does the same faster for many texts. `learning` makes the tokeniser of a new corpus from
the `settings` and from the `languages` that `recognition` finds.

`documents` holds the counts, `schema` says which columns they came from, and `features` matches
them to a model's states. `labels` and `periods` do for other fields what the tokeniser does.

`embedder` records an embedding model, `embedder_files` finds it, and `embedding` runs it.
"""
