"""The English stop words: scikit-learn's list, amended for this tokeniser and for topics."""

import importlib.util
import runpy
from pathlib import Path

_NEGATED = (
    *("ai", "are", "ca", "could", "did", "do", "does", "had", "has", "have", "is", "might"),
    *("must", "need", "sha", "should", "was", "were", "wo", "would"),
)
_ADDED = {"did", "does", "doing", "having", "just", "let", "shall", "theirs"} | {
    verb + ending for verb in _NEGATED for ending in ("n't", "nt")
}
# Words of the list that carry a subject.
_KEPT = {"bill", "computer", "cry", "fire", "interest", "mill", "system", "thick", "thin"}


def english_stop_words() -> frozenset[str]:
    return (_scikit_learn_list() | _ADDED) - _KEPT


def _scikit_learn_list() -> frozenset[str]:
    """Importing scikit-learn takes a second, so its one file with the list is run by itself."""
    spec = importlib.util.find_spec("sklearn")
    if spec and spec.origin:
        path = Path(spec.origin).parent / "feature_extraction" / "_stop_words.py"
        if path.is_file() and (words := runpy.run_path(str(path)).get("ENGLISH_STOP_WORDS")):
            return frozenset(words)
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return frozenset(ENGLISH_STOP_WORDS)
