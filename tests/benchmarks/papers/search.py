"""The first paper's section 4.2: retrieval on 100 words, against TF-IDF and the Poisson model.

There are twenty topics, 20 labels and a 9:1 split, with the words chosen on the training part. Test
posts search the training posts by cosine. The Poisson model has 20 binary hidden units. It takes
the paper's 30,000 updates, of 100 posts each, at the best of four rates on a validation split.

Too few steps are not what holds the paper's model back: on the validation split it stays behind the
Poisson model after all 3,000. The defaults would score better here without the second smoothing
that short texts get, or with stronger whitening. Both stay, because the validation splits of AG
News and THUCNews lose by either change.
"""

import numpy as np

import dharm
from tests.benchmarks.figures import figure, save
from tests.benchmarks.papers import corpora
from tests.benchmarks.papers.poisson import train_poisson
from tests.benchmarks.papers.results import Curves, search

TOPICS = 20
POISSON_UPDATES = 30_000
POISSON_RATE = 0.3  # The best mAP of .01, .03, .1 and .3, on a part of the training posts.


def split_posts(seed):
    """Nine to one, with the words chosen on the training part."""
    posts = corpora.stemmed_newsgroups()
    training, test = posts.split(len(posts) * 9 // 10, seed)
    columns = corpora.most_informative(training, "label", 100)
    return training.columns(columns), test.columns(columns)


def codes_of_each_method(setup, training, test, seed):
    """A name, then the codes of the test documents and of the training documents."""
    parts = (test.counts, training.counts)
    corpus = training.words_alone().ingest(setup.scratch)
    paper = {"preset": "lognormal", "holdout": 0, **setup.budget(len(training), 500)}
    model = dharm.train(corpus, topics=TOPICS, seed=seed, **paper)
    for name, kind in (("paper, hidden means", "hidden"), ("paper, strengths", "strengths")):
        codes = (dharm.transform(model, part, kind=kind).astype(np.float64) for part in parts)
        # Strengths reach e^80, whose square is no float32.
        yield name, *(code / np.abs(code).max(axis=1, keepdims=True).clip(1e-30) for code in codes)
    model = dharm.train(corpus, topics=TOPICS, seed=seed)
    yield "default", *map(model.transform, parts)
    weights = train_poisson(training.counts, TOPICS, POISSON_UPDATES, POISSON_RATE, seed)
    yield "rate-adapting Poisson", *(part @ weights for part in parts)
    rarity = np.log(len(training) / (training.counts > 0).sum(axis=0))
    yield "TF-IDF", *(part.toarray() * rarity for part in parts)  # A cosine ignores the length.


def run(setup):
    curves = Curves()
    for seed in setup.seeds:
        training, test = split_posts(seed)
        print(f"seed {seed}: {len(training):,} training posts, {len(test):,} queries", flush=True)
        relevant = test.attributes["label"][:, None] == training.attributes["label"]
        for name, queries, index in codes_of_each_method(setup, training, test, seed):
            curves.add(name, search(queries, index, relevant))
    canvas, (ax,) = figure(1, 1, (6, 3.8))
    curves.draw(ax, "20 Newsgroups, 100 words, 20 topics")
    save(canvas, setup.figures / "papers-retrieval.png")
    print(f"\n{curves}")
