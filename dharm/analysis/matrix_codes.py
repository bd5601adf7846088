"""Code a SciPy matrix as it lies in memory, without cutting it into pieces."""

from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
from sklearn.utils import check_array

from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.model.trained import Coder
from dharm.text.documents import Counts, Documents


def canonical(X: Any) -> Any:
    """As CSR with no repeated or zero entry. X is left as it is."""
    X = scipy.sparse.csr_array(X)
    if X.nnz and X.data.min() < 0:
        raise InputError("Negative values in data passed to Harmonium, which takes counts")
    X.check_format()  # The kernels trust every column number.
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def matrix_codes(coder: Coder, block: int, words: pa.Array | None, X: Any) -> Floats:
    """The codes of a canonical matrix whose columns are `words`, or else the block's own terms."""
    if words is None:
        return coder(coder.features.batch_of_matrix(X, block))
    counts = Counts(X.indptr.astype(np.int64), X.indices.astype(np.int32), X.data, words)
    fields, rows = {coder.features.lexicons[block].name: counts}, X.shape[0]
    return coder(coder.features.batch(Documents(pa.nulls(rows), fields, np.zeros(rows, np.uint64))))


def chunk_codes(coder: Coder, block: int, words: pa.Array | None, X: Any) -> Floats:
    """As `matrix_codes`, for a matrix that has not been checked."""
    X = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_min_samples=0)
    return matrix_codes(coder, block, words, canonical(X))
