"""Find documents by their words and their topics, and words by their codes.

`indexing` makes a segment of each shard, `documents` joins the segments and answers queries, and
`ranking` combines the scores that `postings` and `topic_space` give. For documents with vectors,
`embeddings` ranks instead.
"""
