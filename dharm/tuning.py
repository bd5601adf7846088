"""The numbers that were chosen by measurement, each with its reason."""
