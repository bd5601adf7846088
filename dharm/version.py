"""The package's version. Stores have format versions of their own."""

__version__ = "0.2.0"
