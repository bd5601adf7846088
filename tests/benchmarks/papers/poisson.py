"""The rate-adapting Poisson model (Gehler, Holub and Welling, 2006), as a baseline.

    x_i | h ~ Poisson(exp(a_i + Σ_j W_ij h_j))        h_j | x ~ Bernoulli(σ(Σ_i W_ij x_i − b_j))

It is trained by CD-1 in small batches with momentum. A document's code is Wᵀx.
"""

import numpy as np
from scipy.special import expit

BATCH = 100
MOMENTUM = 0.9
LARGEST_LOG_RATE = 8.0  # Nothing bounds a redrawn document's length but this.


def train_poisson(counts, topics, updates, rate, seed):
    """(words, topics) W, from (documents, words) counts."""
    rng = np.random.default_rng(seed)
    documents = counts.toarray().astype(np.float32)
    weights = rng.normal(0, 0.01, (documents.shape[1], topics)).astype(np.float32)
    log_rates = np.log(documents.mean(axis=0))
    thresholds = np.zeros(topics, np.float32)
    parameters = (weights, log_rates, thresholds)
    velocities = [np.zeros_like(parameter) for parameter in parameters]
    for update in range(updates):
        seen = documents[rng.integers(len(documents), size=BATCH)]
        on = expit(seen @ weights - thresholds)
        hidden = (rng.random(on.shape, np.float32) < on).astype(np.float32)
        rates = np.exp(np.minimum(log_rates + hidden @ weights.T, LARGEST_LOG_RATE))
        drawn = rng.poisson(rates).astype(np.float32)
        on_again = expit(drawn @ weights - thresholds)
        gradients = (
            seen.T @ on - drawn.T @ on_again,
            (seen - drawn).sum(axis=0),
            (on_again - on).sum(axis=0),
        )
        step = rate * (1 - update / updates) / BATCH
        for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            velocity += (1 - MOMENTUM) * (gradient - velocity)
            parameter += step * velocity
    return weights
