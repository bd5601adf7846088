"""A warm start: carrying a trained model on to changed data."""
