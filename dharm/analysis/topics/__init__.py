"""Describe a model's topics: their words, their map, and their shares by label and in time."""
