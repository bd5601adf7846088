"""Compiled code and memory handling that make the model fast. The mathematics is in `model`."""
