"""The second paper's figures 1 and 2: a Gaussian mixture fitted by ML, CL and PL.

Each of two classes has four round clusters, and the model gives it two diagonal Gaussians. Every
objective is a sum of log p(x, c), log p(x) and log p(c). The paper gives no coordinates, so the
layout is ours: two rows of clusters whose classes alternate, which two Gaussians cannot cover.
"""

from typing import NamedTuple

import numpy as np
from matplotlib.patches import Ellipse
from scipy.optimize import minimize

from tests.benchmarks.figures import figure, save
from tests.benchmarks.papers.results import Results, spread

CENTRES = np.array(
    [[[0, 0], [6, 0], [3, 3], [9, 3]], [[3, 0], [9, 0], [0, 3], [6, 3]]], float
)  # (classes, clusters, 2)
DEVIATION = 0.5
POINTS = 40  # of each cluster
STARTS = 30
OWNERS = np.array([0, 0, 1, 1])  # The class of each Gaussian.
# The weights of log p(x, c), log p(x) and log p(c): the paper's equations 3, 4 and 5.
OBJECTIVES = {"ML": (1, 0, 0), "CL": (1, -1, 0), "PL": (2, -1, -1)}


class Points(NamedTuple):
    places: np.ndarray  # (points, 2)
    classes: np.ndarray


def draw_points(rng):
    centres = np.repeat(CENTRES.reshape(-1, 2), POINTS, axis=0)
    return Points(rng.normal(centres, DEVIATION), np.repeat([0, 1], len(centres) // 2))


def unpack(parameters):
    """Each Gaussian's mean, log deviations and the logit of its weight."""
    table = parameters.reshape(len(OWNERS), 5)
    return table[:, :2], table[:, 2:4], table[:, 4]


def log_joint(parameters, places):
    """(points, Gaussians) log p(x, s), with the standardised offsets and log p(s)."""
    means, log_deviations, logits = unpack(parameters)
    offsets = (places[:, None] - means) * np.exp(-log_deviations)
    log_weights = logits - np.logaddexp.reduce(logits)
    log_density = -(offsets**2 / 2 + log_deviations).sum(axis=2) - np.log(2 * np.pi)
    return log_weights + log_density, offsets, log_weights


def loss(parameters, points, weights):
    """The negated mean objective and its gradient, which is an expected complete-data gradient."""
    joint, offsets, log_weights = log_joint(parameters, points.places)
    others = np.where(points.classes[:, None] == OWNERS, 0, -np.inf)
    value, pulls = 0.0, []
    for weight, terms in zip(weights, (joint + others, joint, log_weights + others), strict=True):
        total = np.logaddexp.reduce(terms, axis=1, keepdims=True)
        value += weight * total.mean()
        pulls.append(weight * np.exp(terms - total) / len(terms))
    pull = (pulls[0] + pulls[1])[:, :, None]
    on_weights = sum(pulls).sum(axis=0)
    gradient = np.column_stack(
        [
            (pull * offsets).sum(axis=0) * np.exp(-unpack(parameters)[1]),
            (pull * (offsets**2 - 1)).sum(axis=0),
            on_weights - on_weights.sum() * np.exp(log_weights),
        ]
    )
    return -value, -gradient.ravel()


def fit(points, objective, rng):
    """The best of several random starts, by the objective itself."""
    bounds = ([(None, None)] * 2 + [(-3, 3)] * 2 + [(-10, 10)]) * len(OWNERS)
    options = {"jac": True, "method": "L-BFGS-B", "bounds": bounds, "options": {"maxiter": 200}}
    fits = []
    for _ in range(STARTS):
        means = [rng.choice(points.places[points.classes == owner]) for owner in OWNERS]
        start = np.column_stack([means, rng.normal(0, 0.3, (len(OWNERS), 3))]).ravel()
        fits.append(minimize(loss, start, (points, OBJECTIVES[objective]), **options))
    return min(fits, key=lambda found: found.fun).x


def score(parameters, points):
    """Accuracy, log p(c | x) and log p(x | c)."""
    joint = np.exp(log_joint(parameters, points.places)[0].astype(np.longdouble))
    guesses = joint[:, OWNERS == 1].sum(axis=1) > joint[:, OWNERS == 0].sum(axis=1)
    likelihoods = [-loss(parameters, points, weights)[0] for weights in ((1, -1, 0), (1, 0, -1))]
    return np.mean(guesses == points.classes), *likelihoods


def plot(panels, points, path):
    canvas, axes = figure(2, 2, (8, 5.2))
    for ax, (title, parameters) in zip(axes, panels.items(), strict=True):
        means, log_deviations, _ = unpack(parameters)
        for label, (colour, marker) in enumerate((("tab:red", "o"), ("tab:blue", "x"))):
            own = points.places[points.classes == label]
            ax.plot(*own.T, marker, color=colour, markersize=3, fillstyle="none", alpha=0.5)
            for s in np.flatnonzero(label == OWNERS):
                sizes = 4 * np.exp(log_deviations[s])
                ax.add_patch(Ellipse(means[s], *sizes, fill=False, color=colour, linewidth=1.5))
                ax.plot(*means[s], "P", color=colour, markeredgecolor="black")
        ax.set(title=title, xlim=(-4, 13), ylim=(-3, 7))
    save(canvas, path)


def run(setup):
    results = Results("objective", "accuracy", "log p(c given x)", "log p(x given c)")
    moved = {objective: [] for objective in OBJECTIVES}
    for seed in setup.seeds:
        rng = np.random.default_rng(seed)
        points, fresh = draw_points(rng), draw_points(rng)
        fits = {name: [fit(points, name, rng) for _ in range(2)] for name in OBJECTIVES}
        for name, (first, second) in fits.items():
            results.add(name, *score(first, fresh))
            gaps = np.linalg.norm(unpack(first)[0][:, None] - unpack(second)[0], axis=2)
            moved[name].append(np.where(OWNERS[:, None] == OWNERS, gaps, np.inf).min(axis=1).mean())
        if seed == setup.seeds[0]:
            panels = {"CL": fits["CL"][0], "CL, from other starts": fits["CL"][1]}
            panels |= {"ML": fits["ML"][0], "PL": fits["PL"][0]}
            plot(panels, points, setup.figures / "papers-mixture.png")
    print(results)
    for name, distances in moved.items():
        print(f"{name}: the means of two best-of-{STARTS} fits lie {spread(distances)} apart")
