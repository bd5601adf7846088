"""The second paper's figures 4 and 5, and labels on the whole of 20 Newsgroups.

Test documents are the queries and training documents are searched. Both are coded from their
words alone.

Figure 4 has Roweis's 100 binary words and four domains, split 12,000 to 4,242, with a thousand
queries. ML-1 is trained without the label, and ML-2 with it. PL lies on ML-2 because, after one
Gibbs sweep, redrawing words and label separately gives nearly the update of redrawing them
together. ML-1 is weak because with θ = 0 no document can be less likely than the empty one, so the
model cannot learn that words are rare.

Figure 5 has the 873 NIPS papers of the 125 authors who have more than five, on 150 words chosen by
mutual information with the authors of the training part. A paper within three years is relevant.
The paper states neither its split nor what its codes see; ours is 4:1. Weighting the words'
conditional down hardly helps there, as a paper has about 200 tokens to its one year.
"""

import itertools
from collections import defaultdict

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import dharm
from tests.benchmarks.figures import figure, save
from tests.benchmarks.papers import corpora
from tests.benchmarks.papers.results import Curves, Results, search

SIZES = (10, 20)
WINDOW = 3  # years
QUERIES = 1000
LIGHT = 0.05  # The weight of the words' conditional in a weighted PL.


def objectives(target):
    return {
        "CL": {"objective": "cl", "predict": target},
        "PL": {"objective": "pl", "predict": target},
    }


def weighted(target, rest):
    return {f"PL, weighted {LIGHT}": {"conditional": [target, f"{rest}={LIGHT}"]}}


class Panels:
    """Curves for the paper's settings and the defaults, at each number of latent variables."""

    def __init__(self, **judging):
        self._judging = judging
        self._curves = defaultdict(Curves)

    def add(self, title, name, model, test, index):
        scores = dharm.evaluate(model, test, index=index, queries=QUERIES, **self._judging)
        self._curves[title].add(name, scores["retrieval"][self._judging["by"]])

    def report(self, path):
        canvas, axes = figure(2, len(SIZES), (9, 6.2), sharey=True)
        for ax, (title, curves) in zip(axes, self._curves.items(), strict=True):
            curves.draw(ax, title)
            print(f"{title}\n\n{curves}")
        save(canvas, path)


def variants(paper, methods, paper_only):
    """A panel's title, a method's name, and its options."""
    sides = (("paper", paper, methods | paper_only), ("default", {}, methods))
    for (side, shared, own), topics in itertools.product(sides, SIZES):
        for name, options in own.items():
            yield f"{side}, {topics} latent", name, {"topics": topics, **shared, **options}


def domains(setup):
    posts, panels, raw = corpora.binary_newsgroups(), Panels(by="label"), Curves()
    methods = {"ML-1": {"objective": "ml"}, "ML-2": {"objective": "ml"}, **objectives("label")}
    for seed in setup.seeds:
        training, test = posts.split(12_000, seed)
        labelled, unlabelled, queries = (
            part.ingest(setup.scratch) for part in (training, training.words_alone(), test)
        )
        paper = {"preset": "random-field", "holdout": 0, **setup.budget(len(training), 1000, 256)}
        for title, name, options in variants(paper, methods, weighted("label", "words")):
            model = dharm.train(unlabelled if name == "ML-1" else labelled, seed=seed, **options)
            panels.add(title, name, model, queries, labelled)
        test = test.rows(np.arange(QUERIES))
        relevant = test.attributes["label"][:, None] == training.attributes["label"]
        raw.add("raw words", search(test.counts.toarray(), training.counts.toarray(), relevant))
    panels.report(setup.figures / "papers-domains.png")
    print(raw)


def years(setup):
    papers, panels, raw = corpora.prolific_nips(), Panels(by="year", window=str(WINDOW)), Curves()
    methods = {"ML": {"objective": "ml"}, **objectives("year")}
    for seed in setup.seeds:
        parts = papers.split(len(papers) * 4 // 5, seed)
        columns = corpora.most_informative(parts[0], "authors", 150)
        training, test = (part.columns(columns) for part in parts)
        corpus, queries = training.ingest(setup.scratch), test.ingest(setup.scratch)
        paper = {"preset": "random-field", "holdout": 0, **setup.budget(len(training), 1000, 100)}
        for title, name, options in variants(paper, methods, weighted("year", "text,authors")):
            panels.add(title, name, dharm.train(corpus, seed=seed, **options), queries, corpus)
        relevant = np.abs(test.attributes["year"][:, None] - training.attributes["year"]) <= WINDOW
        raw.add("raw words", search(test.counts.toarray(), training.counts.toarray(), relevant))
    panels.report(setup.figures / "papers-years.png")
    print(raw)


def labels(setup):
    """The defaults with `--predict label`, on the standard split by date."""
    files = corpora.newsgroup_files()
    training, test = (
        dharm.ingest(path, setup.scratch / path.name.split(".")[0], category="label").location
        for path in files
    )
    results = Results("", "accuracy", "mAP", "P@10")
    for seed in setup.seeds:
        model = dharm.train(training, predict="label", seed=seed)
        scores = dharm.evaluate(model, test, index=training, queries=QUERIES)
        found, accuracy = scores["retrieval"]["label"], scores["prediction"]["label"]["accuracy"]
        results.add("--predict label", accuracy, found["map"], found["p10"])
    results.add("logistic regression on TF-IDF", *logistic_regression(*files))
    print(results)


def logistic_regression(training, test):
    """Its accuracy, and retrieval with its probabilities as the codes."""
    (texts, truth), (new_texts, new_truth) = corpora.read_posts(training), corpora.read_posts(test)
    weighting = TfidfVectorizer(stop_words="english", sublinear_tf=True, min_df=5)
    known, new = weighting.fit_transform(texts), weighting.transform(new_texts)
    classifier = LogisticRegression(C=10, max_iter=200).fit(known, truth)
    asked = np.random.default_rng(0).permutation(len(new_truth))[:QUERIES]
    codes = map(classifier.predict_proba, (new[asked], known))
    found = search(*codes, new_truth[asked, None] == truth)
    return classifier.score(new, new_truth), found["map"], found["p10"]
