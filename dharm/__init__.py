"""Harmonium topic models for large corpora."""
