"""A model as one offline HTML page."""

from dharm.reporting.document import page

__all__ = ["page"]
