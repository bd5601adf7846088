"""The first paper's section 4.1: word tables, the cosine between topics, and fading.

A word table shows the topic that shares most words with one in the paper's tables 2 to 4, at seed
0. A raw topic may be shown negated, which leaves the model unchanged. NIPS has 20 topics. 20
Newsgroups has 50, on 10,000 Porter stems chosen by mutual information with the label over all
posts. With constant potentials the weights must first learn the words' frequencies, at a third of
the rate, so 400 steps leave the topics half formed.

The cosine is the mean absolute one between topics' weights. MCL's update is twice ML's, plus one
term for each token paired with itself, among the N² pairs of a document of N tokens. The preset
halves MCL's rate, and with N near 1,300 the two runs are then almost the same. The paper does not
say whether its runs shared a rate. The cosine also depends on the axes, which the likelihood leaves
free, so the default's row says little about the objectives.

Fading takes forty topics on 873 NIPS papers and 150 words. "Trivial" means under a tenth of the
largest. Neither the prior nor the likelihood changes under a rotation, so the directions that are
left stay spread over all the topics.
"""

import numpy as np

import dharm
from dharm import tuning
from dharm.analysis.coherence import mean_cosine
from tests.benchmarks.figures import figure, save
from tests.benchmarks.papers import corpora
from tests.benchmarks.papers.results import Results, timed_training

# The first positive words of the paper's tables 2 to 4. They choose which topics are shown.
NIPS_THEMES = {
    "ml": (
        "cells cell firing cortex cortical stimulus spike synaptic synapses motion",
        "learning policy reinforcement control state action actions weight states controller",
        "data model mixture gaussian likelihood image distribution bayesian images em",
    ),
    "mcl": (
        "recognition image images object speech visual word features feature objects",
        "input output hidden model state speech training models weights error",
        "functions class classifier regression classifiers bounds gaussian loss theorem density",
    ),
}
NEWS_THEMES = (
    "god peopl lord jehovah armenian jesu presid don christian live",
    "jpeg gif imag color qualiti format viewer compress convert displai",
    "window graphic pub server ftp system mail data user comput",
)
MATCHED = 20  # A theme's words are looked for among this many of a topic's, as the paper lists.
SHOWN = 8
VARIANCES = (1, 1e-4, 3e-5)


def nearest_topics(model, themes, either_sign):
    """For each theme: how many of its words a topic has, and that topic's two signed lists."""
    sides = []
    for topic in dharm.topics(model, words=MATCHED, weights=True):
        positive = dict(zip(topic["words"], topic["weights"], strict=True))
        negative = dict(zip(topic["negative"], topic["negative_weights"], strict=True))
        sides.append((positive, negative))
        if either_sign:  # Negating a hidden unit leaves the model as it is.
            sides.append(
                ({w: -x for w, x in negative.items()}, {w: -x for w, x in positive.items()})
            )
    for theme in map(str.split, themes):
        overlaps = [len(positive.keys() & theme) for positive, _ in sides]
        yield max(overlaps), sides[np.argmax(overlaps)]


def themes_found(model, themes, either_sign):
    return np.mean([found for found, _ in nearest_topics(model, themes, either_sign)])


def word_table(title, model, themes, either_sign):
    lines = [f"{title}\n", "| positive | negative |", "| --- | --- |"]
    for _, sides in nearest_topics(model, themes, either_sign):
        cells = [", ".join(f"{w} {x:.3f}" for w, x in list(s.items())[:SHOWN]) for s in sides]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def nips_topics(setup):
    papers = corpora.nips()
    corpus = papers.ingest(setup.scratch)
    preset = {"preset": "lognormal", "holdout": 0}
    # Fitted potentials spare a hidden unit the words' frequencies, and bear a higher rate.
    fitted = {"potentials": "fitted", **setup.budget(len(papers), 300, 218)}
    results = Results("", "mean cosine", "the paper's words, of 10", "CPU s")
    for objective, themes in NIPS_THEMES.items():
        rate = {"ml": 3e-4, "mcl": 1.5e-4}[objective]
        variants = {
            "paper": (preset | setup.budget(len(papers), 400, 435), setup.seeds[:1]),
            "paper, fitted potentials": (preset | fitted | {"rate": rate}, setup.seeds),
            "default": ({}, setup.seeds),
        }
        for variant, (options, seeds) in variants.items():
            name, raw = f"{objective.upper()}, {variant}", "preset" in options
            for seed in seeds:
                model, seconds = timed_training(
                    corpus, topics=20, objective=objective, seed=seed, **options
                )
                found = themes_found(model, themes, raw)
                results.add(name, mean_cosine(model.weights_), found, seconds)
                if seed == seeds[0]:
                    print(word_table(name, model, themes, raw), flush=True)
    print(results)


def news_topics(setup):
    """There is no test part, so the words are chosen on all posts."""
    posts = corpora.stemmed_newsgroups()
    posts = posts.columns(corpora.most_informative(posts, "label", 10_000))
    print(f"{len(posts):,} posts, {posts.counts.sum():,} tokens\n")
    corpus = posts.words_alone().ingest(setup.scratch)
    paper = {"preset": "lognormal", "holdout": 0, **setup.budget(len(posts), 300, 1024)}
    results = Results("", "mean cosine", "the paper's words, of 10", "CPU s")
    for name, options in {"ML, paper": paper, "ML, default": {"objective": "ml"}}.items():
        raw = "preset" in options
        for seed in setup.seeds:
            model, seconds = timed_training(corpus, topics=50, seed=seed, **options)
            found = themes_found(model, NEWS_THEMES, raw)
            results.add(name, mean_cosine(model.weights_), found, seconds)
            if seed == setup.seeds[0]:
                print(word_table(name, model, NEWS_THEMES, raw), flush=True)
    print(results)


def fading(setup):
    """Forty topics are too many for 150 words. Does the prior remove whole topics, or rank?"""
    papers = corpora.prolific_nips()
    papers = papers.columns(corpora.most_informative(papers, "authors", 150)).words_alone()
    corpus = papers.ingest(setup.scratch)
    options = {"preset": "lognormal", "holdout": 0, **setup.budget(len(papers), 1200, 128)}
    results = Results("prior variance", "norm of W", "trivial topics", "trivial directions")
    canvas, axes = figure(1, 2, (8, 3), sharey=True)
    for colour, variance in enumerate(VARIANCES):
        for seed in setup.seeds:
            model = dharm.train(corpus, topics=40, prior_variance=variance, seed=seed, **options)
            weights = model.weights_
            norms = np.sort(np.linalg.norm(weights, axis=0))[::-1]
            singular = np.linalg.svd(weights, compute_uv=False)
            marked = sum("trivial" in topic for topic in model.topics())
            vanished = np.sum(singular < tuning.readout.trivial_unit * singular[0])
            results.add(f"{variance:g}", np.linalg.norm(weights), marked, vanished)
            label = f"prior variance {variance:g}" if seed == setup.seeds[0] else None
            for ax, sizes in zip(axes, (norms, singular), strict=True):
                ax.semilogy(np.arange(len(sizes)) + 1, sizes, f"C{colour}", lw=1, label=label)
    axes[0].set(title="Norms of the topics", xlabel="topic, largest first")
    axes[1].set(title="Singular values of W", xlabel="direction, largest first")
    axes[0].legend(frameon=False)
    save(canvas, setup.figures / "papers-fading.png")
    print(results)
