"""What a user of tomotopy runs to get from raw files to a saved model: OUTPUT WORKERS FILE..."""

import gzip
import json
import sys

import tomotopy
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

output, workers, *paths = sys.argv[1:]
corpus = tomotopy.utils.Corpus(
    tokenizer=tomotopy.utils.SimpleTokenizer(pattern="[A-Za-z]{3,}"), stopwords=ENGLISH_STOP_WORDS
)
for path in paths:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        corpus.process(json.loads(line)["text"] for line in lines)
model = tomotopy.LDAModel(k=50, min_df=5, corpus=corpus, seed=0)
model.train(200, workers=int(workers))
model.save(output, full=False)
