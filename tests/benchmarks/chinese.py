"""Chinese headlines, beside LSA on the same terms: `python -m tests.benchmarks.chinese`.

Every tenth row is a test document. With `validation`, those are set aside unread, and every tenth
of the others takes their place: settings are chosen there.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

import dharm
from dharm.store.model import load_model
from tests.benchmarks import protocol

TOPICS = 50
SEEDS = (0, 1, 2)
VARIANTS = {
    "jieba (default)": {},
    "ICU": {"segmenter": "icu"},
    "Pairs of characters": {"segmenter": "pairs"},
}


def split(rows):
    return [row for number, row in enumerate(rows) if number % 10], rows[::10]


def counted_like(model, train, test):
    """By a stored model's own tokeniser, over the words that it kept."""
    words = model.words.to_pylist()
    counter = CountVectorizer(analyzer=model.schema.tokeniser.split, vocabulary=words)
    matrices = (counter.transform(row["text"] for row in part) for part in (train, test))
    labels = (np.array([row["label"] for row in part]) for part in (train, test))
    return protocol.Counted(*matrices, np.array(words), *labels)


def run_lsa(counted, seed):
    """TF-IDF with logarithmic counts, and centred codes."""
    weighting = TfidfTransformer(sublinear_tf=True).fit(counted.train)
    lsa = TruncatedSVD(TOPICS, random_state=seed)
    codes = lsa.fit_transform(weighting.transform(counted.train))
    queries = lsa.transform(weighting.transform(counted.test[counted.queries]))
    return counted.search(codes - codes.mean(axis=0), queries - codes.mean(axis=0))


def scores(runs):
    values = ([run[key] for run in runs] for key in ("map", "p10"))
    return [f"{np.mean(some):.3f} ± {np.ptp(some) / 2:.3f}" for some in values]


def compare(train, test, options, folder):
    """A row of the table, and the topics of the first seed."""
    path = folder / "train.jsonl"
    path.write_text("".join(json.dumps({"text": row["text"]}) + "\n" for row in train))
    models = [
        dharm.train(path, folder / "model", topics=TOPICS, seed=seed, overwrite=True, **options)
        for seed in SEEDS
    ]
    counted = counted_like(load_model(folder / "model"), train, test)
    texts = [row["text"] for row in train], [test[k]["text"] for k in counted.queries]
    ours = [counted.search(*map(model.transform_texts, texts)) for model in models]
    theirs = [run_lsa(counted, seed) for seed in SEEDS]
    return [f"{len(counted.words):,}", *scores(ours), *scores(theirs)], models[0].topics()


def main(validation):
    with (protocol.data_folder() / "thucnews_zh/test.jsonl").open(encoding="utf-8") as lines:
        train, test = split(list(map(json.loads, lines)))
    if validation:
        train, test = split(train)
    print(f"{len(train):,} + {len(test):,} headlines, {TOPICS} topics\n")
    with tempfile.TemporaryDirectory() as scratch:
        results = {n: compare(train, test, o, Path(scratch)) for n, o in VARIANTS.items()}
    header = ["Segmenter", "Terms", "dharm: mAP", "P@10", "LSA: mAP", "P@10"]
    protocol.print_table(header, [[name, *row] for name, (row, _) in results.items()])
    for topic in next(iter(results.values()))[1]:
        print(f"{topic['id']:2} {' '.join(topic['words'])}")


if __name__ == "__main__":
    main("validation" in sys.argv[1:])
