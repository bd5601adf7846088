"""`Harmonium`: dharm as a scikit-learn transformer."""

from __future__ import annotations

import contextlib
import copy
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import scipy.sparse
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted, validate_data

from dharm.analysis.matrix_codes import canonical, chunk_codes, matrix_codes
from dharm.analysis.topics.description import Topic
from dharm.commands.arguments import Inputs
from dharm.commands.evaluate import evaluate
from dharm.commands.settings import (
    TransformSettings,
)
from dharm.commands.topics import topics
from dharm.commands.train import train_model
from dharm.commands.transform import transform
from dharm.corpus.adapting import (
    adapted,
    aligned,
    holds_texts,
    is_frame,
    is_stream,
    word_list,
    words_of_frame,
)
from dharm.corpus.sources import documents_from_texts
from dharm.errors import InputError, NoSuchFile
from dharm.kernels.rows import Floats
from dharm.model.trained import TopicModel
from dharm.options import build
from dharm.parallel.placement import Scheduler, is_live
from dharm.readers.in_memory import is_dask_array, whole
from dharm.readers.matrices import Matrix
from dharm.report.notebook import topic_table
from dharm.store.corpus import Corpus
from dharm.store.locations import Location
from dharm.store.model import save_model
from dharm.training.warm.partial_fit import go_on, remembered

# The parameters that are options of `dharm train` under the same name.
_TRAINING = ("objective", "epochs", "workers", "scheduler")


class Harmonium(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A harmonium topic model.

    X is a count matrix with a row for each document (SciPy, NumPy, pydata `sparse`, Dask, or a
    DataFrame whose columns are words), a gensim corpus, a corpus, or the path of a corpus or of
    raw files.

    Parameters
    ----------
    n_components : The number of topics, or "auto". A tiny corpus gets fewer.
    objective : "pl", "cl", "ml" or "mcl". None means "pl", or the preset's.
    epochs : Passes over the corpus. None fits it to the corpus's size.
    random_state : The seed. None means 0: a fit is always repeatable.
    kind : What `transform` gives: "code", "hidden", "strengths" or "shares".
    vocabulary : The words of a matrix's columns: a list, a gensim Dictionary or another mapping
        between ids and words. Without them, a word is its column's number.
    workers, scheduler : Where to run, as for `dharm.train`. A clone shares a Dask client or
        cluster, and a pickle leaves it out.
    options : Any other options of `dharm train`, as in {"preset": "lognormal"}.

    Attributes
    ----------
    components_ : (topics, words) signed scores; a topic's best words have the highest.
    weights_ : (words, hidden units) the harmonium's weights.
    vocabulary_ : (words,) the words, in the order of those columns and rows.
    shares_ : (topics,) each topic's share of the training documents.

    The parameters of a loaded model are the options that its training was given.
    """

    _columns: list[str] | None  # The words of the input's columns, if they are not the model's.
    _sample: Any  # Some rows that it was trained on, for `partial_fit` to go over again.

    def __init__(
        self,
        n_components: int | Literal["auto"] = 50,
        *,
        objective: str | None = None,
        epochs: float | None = None,
        random_state: Any = None,
        kind: str = "code",
        vocabulary: Any = None,
        workers: int | None = None,
        scheduler: Scheduler | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.n_components = n_components
        self.objective = objective
        self.epochs = epochs
        self.random_state = random_state
        self.kind = kind
        self.vocabulary = vocabulary
        self.workers = workers
        self.scheduler = scheduler
        self.options = options

    def fit(self, X: Any, y: Any = None) -> Harmonium:
        """Train on X. y is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Train on X, and code it. X may be a generator, which can be read only once."""
        inputs = self._fit(X)
        return self.transform(inputs if is_stream(X) or holds_texts(X) else X)

    def partial_fit(self, X: Any, y: Any = None) -> Harmonium:
        """Go on training with more rows of counts. The topics keep their ids. y is ignored."""
        if not (_is_in_memory(X) or is_stream(X)):
            raise InputError("partial_fit takes a matrix in memory; `dharm run` retrains on files")
        if not self.__sklearn_is_fitted__():
            self._fit(X, in_memory=True)
            return self
        words = self._columns or self._model.words.to_pylist()
        if is_stream(X) or self._matches_by_word(X):
            X = _loaded(adapted(X, {"vocab": words}, drop_beyond=True)[0])
        matrix, earlier = self._counts(X, reset=False), self._sample
        if matrix.nnz:
            self._adopt(go_on(self._model, earlier, matrix, words))
            self._sample = remembered(earlier, matrix, self._model.documents)
            if len(words) != self.n_features_in_:
                self._expect_columns(len(words), words)
        return self

    def _fit(self, X: Any, in_memory: bool = False) -> Any:
        """Returns X as training read it, in a form that can be read again."""
        seed = self.random_state
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        named = {name: getattr(self, name) for name in _TRAINING}
        named |= {"topics": self.n_components, "seed": seed, "vocab": self.vocabulary}
        options = (self.options or {}) | {k: v for k, v in named.items() if v is not None}
        with _parameter_names(), _advice_on_texts(X, "count texts with CountVectorizer"):
            build({"kind": self.kind}, TransformSettings)
            self.__dict__.pop("feature_names_in_", None)
            if is_frame(X):
                options = {"vocab": words_of_frame(X), **options}
                words = word_list(options["vocab"]) if words_of_frame(X) else []
                if aligned(X, words) is not X:  # Later frames are then matched by word.
                    X = adapted(X, options)[0]
            inputs = self._counts(X, reset=True) if _is_in_memory(X) else X
            inputs, options = adapted(inputs, options)
            inputs = _loaded(inputs) if in_memory else inputs
            self._adopt(train_model(inputs, **options))
        if scipy.sparse.issparse(inputs):
            self._sample = remembered(None, inputs, inputs.shape[0])
        if hasattr(inputs, "shape") and inputs.shape[1] != self.n_features_in_:
            self._expect_columns(inputs.shape[1], options.get("vocab"))
        return inputs

    def _expect_columns(self, columns: int, vocab: Any) -> None:
        """Remember the words of the input's columns, of which the pruned model has only some."""
        self._columns = word_list(range(columns) if vocab is None else vocab)[:columns]
        self.n_features_in_ = columns

    def transform(self, X: Any) -> Any:
        """(documents, topics). A matrix has the columns that `fit` saw, else `vocabulary_`.

        A Dask array gives a lazy Dask array.
        """
        model = self._fitted()
        (settings,) = build({"kind": self.kind}, TransformSettings)
        if is_dask_array(X):
            return self._lazy_codes(X, settings.kind)
        inputs, options = self._reading(X)
        if scipy.sparse.issparse(inputs) and "vocab" not in options:
            return matrix_codes(model.coder(settings.kind), model.main, None, inputs)
        with _advice_on_texts(X, "code texts with transform_texts"):
            return transform(model, inputs, None, kind=settings.kind, **options)

    def _lazy_codes(self, X: Any, kind: str) -> Any:
        from dharm.corpus.dask_collections import map_rows

        if X.ndim != 2 or X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has the shape {X.shape}, but Harmonium is expecting "
                f"{self.n_features_in_} features as input"
            )
        model = self._fitted()
        words = None if self._columns is None else pa.array(self._columns, pa.string())
        coder = model.coder(kind)
        return map_rows(X, partial(chunk_codes, coder, model.main, words), coder.columns)

    def score(self, X: Any, y: Any = None) -> float:
        """The `gain` of `dharm.evaluate`: higher is better, and 0 is a model without topics."""
        model = self._fitted()
        inputs, options = self._reading(X)
        return float(evaluate(model, inputs, **options)["gain"] or 0)

    def _reading(self, X: Any) -> tuple[Inputs, dict[str, Any]]:
        """X for the fitted model, with the options that name its columns and say where to run."""
        options: dict[str, Any] = {"workers": self.workers, "scheduler": self.scheduler}
        if _is_in_memory(X) and not self._matches_by_word(X):
            X = self._counts(X, reset=False)
        inputs, options = adapted(X, options, self.n_features_in_, drop_beyond=True)
        if hasattr(inputs, "shape") and self._columns is not None:
            options = {"vocab": self._columns, **options}
        return inputs, options

    def _matches_by_word(self, X: Any) -> bool:
        """Whether X is a DataFrame whose columns are matched to the model's words by name.

        Not after a fit on a DataFrame: scikit-learn then demands the same columns, in order.
        """
        words = words_of_frame(X) if is_frame(X) else None
        if not words or hasattr(self, "feature_names_in_"):
            return False
        lexicon = self._model.features.lexicons[self._model.main]
        return bool((lexicon.states(pa.array(words, pa.string())) >= 0).any())

    def transform_texts(self, texts: Any) -> Floats:
        """(texts, topics), reading each string with the model's own tokeniser."""
        model = self._fitted()
        (settings,) = build({"kind": self.kind}, TransformSettings)
        listed = [texts] if isinstance(texts, str) else texts
        # None, and the NaN that pandas has for a gap, are empty texts.
        filled = ["" if text is None or _is_nan(text) else text for text in listed]
        documents = documents_from_texts(filled, model.reading(()), model.words)
        return model.coder(settings.kind)(model.features.batch(documents))

    def topics(self, words: int = 10) -> list[Topic]:
        """As `dharm.topics`."""
        return topics(self._fitted(), words=words)

    def save(self, location: Location, *, overwrite: bool = False) -> None:
        """Store the model at a path or URL, for `dharm.load` and the command line."""
        save_model(self._fitted(), location, overwrite)

    @property
    def components_(self) -> Floats:
        layout = self._fitted().layout
        scores = self._model.word_scores(layout.states)[:, layout.blocks[self._model.main].span]
        dense: Floats = scores.toarray()
        return dense

    @property
    def weights_(self) -> Floats:
        model = self._fitted()
        return model.table[model.layout.blocks[model.main].span, : model.layout.units].copy()

    @property
    def vocabulary_(self) -> NDArray[np.object_]:
        return np.array(self._fitted().words.to_pylist(), dtype=object)

    @property
    def shares_(self) -> NDArray[np.float64]:
        return self._fitted().shares

    @property
    def _n_features_out(self) -> int:
        """The mixin's `get_feature_names_out` reads this, as its documentation says."""
        return self._fitted().coder("code" if self.kind == "shares" else self.kind).columns

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The columns of `transform`, as in "harmonium7" for the topic with the id 7."""
        names, model = super().get_feature_names_out(input_features), self._fitted()
        if model.clusters and self.kind in ("code", "shares"):
            names[:] = [names[0].removesuffix("0") + str(k) for k in model.ids]
        return names

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __getstate__(self) -> dict[str, Any]:
        """A client or a cluster is left out: it belongs to this process, and may hold keys."""
        state = super().__getstate__()
        return {**state, "scheduler": None} if is_live(self.scheduler) else state

    def __sklearn_clone__(self) -> Harmonium:
        twin = BaseEstimator.__sklearn_clone__(copy.copy(self))
        twin.scheduler = self.scheduler
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """In a notebook, a fitted model shows its topics in place of scikit-learn's diagram."""
        if get_config()["display"] != "diagram":
            raise AttributeError("scikit-learn is set to display estimators as plain text")
        if self.__sklearn_is_fitted__():
            return partial(topic_table, self._model)
        return partial(estimator_html_repr, self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def _fitted(self) -> TopicModel:
        check_is_fitted(self)
        return self._model

    def _adopt(self, model: TopicModel) -> Harmonium:
        self._model = model
        self._columns = self._sample = None
        self.n_features_in_ = len(model.words)
        return self

    def _counts(self, X: Any, reset: bool) -> Any:
        """X as a canonical CSR matrix, once it has passed scikit-learn's checks."""
        if type(X).__module__.partition(".")[0] == "sparse":
            X = X.asformat("coo").tocsr()
        X = validate_data(
            self,
            X,
            reset=reset,
            accept_sparse="csr",
            dtype=np.float32,
            ensure_min_features=2 if reset else 1,
        )
        return canonical(X)


def from_model(model: TopicModel) -> Harmonium:
    """A fitted estimator, whose parameters are the options that its training was given."""
    others = dict(model.record["asked"]["options"])
    return Harmonium(
        others.pop("topics", model.topics),
        objective=others.pop("objective", None),
        epochs=others.pop("epochs", None),
        random_state=others.pop("seed", None),
        options=others or None,
    )._adopt(model)


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and np.isnan(value)


def _is_in_memory(X: Any) -> bool:
    names = X if isinstance(X, list | tuple) and X else [X]
    stored = all(isinstance(name, str | os.PathLike | Corpus) for name in names)
    is_lazy = is_dask_array(X) or is_stream(X) or isinstance(X, Matrix)
    return not (stored or is_lazy or holds_texts(X))


@contextlib.contextmanager
def _parameter_names() -> Iterator[None]:
    """Errors name the command's flags. Two parameters go by other names here."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"--topics(?![\w-])", "n_components", str(error))
        error.args = (re.sub(r"--seed(?![\w-])", "random_state", message),)
        raise


@contextlib.contextmanager
def _advice_on_texts(X: Any, advice: str) -> Iterator[None]:
    """Add `advice` to the error for a list of texts, which is taken for a list of paths."""
    try:
        yield
    except NoSuchFile as error:
        if isinstance(X, list | tuple) and isinstance(X[0], str):
            start = ", or" if "names files" in str(error) else ". A list of strings names files;"
            raise NoSuchFile(f"{error}{start} {advice}") from None
        raise


def _loaded(inputs: Any) -> Any:
    """A gensim corpus, once it is adapted, as a matrix in memory."""
    return canonical(whole(inputs)) if isinstance(inputs, Matrix) else inputs
