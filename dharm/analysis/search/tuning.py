"""The numbers of search that were chosen by measurement."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchTuning:
    """Ranking documents: see `analysis.search`. A weight is beside 1 for the words' best score."""

    saturation: float = 1.5  # BM25's k₁ and b, at the values that libraries have by default.
    length_normalisation: float = 0.75
    # From 0.3 to 0.7 this gains on three judged collections alike. Beyond, exact facts get lost.
    topics_for_text: float = 0.5
    # A short text gives a rough direction, which its best hits steady. 3 to 10 do about as well.
    feedback_documents: int = 5
    # A whole document has many words that are beside its subject. From 2 to 10, this finds more
    # documents with its label than either score alone does, on four corpora.
    topics_for_example: float = 5.0


search = SearchTuning()
