"""Measures of a model: held-out likelihood, retrieval, coherence."""
