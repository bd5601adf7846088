"""Rank documents and words by the cosine of their codes."""
