"""What the objectives, the optimiser and the store need of a block, whatever its distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Indices, RowIndex, SparseRows

UNSEEN_COUNT = 0.5  # Stands in for a count of zero, so that every logarithm is finite.


class LogLikelihood(Protocol):
    def __call__(
        self, hidden: Floats, table: Floats, gradient: Floats | None, weight: float
    ) -> tuple[float, Floats]:
        """Σ log p(observed row | row of hidden), where a state's logit is table[state] · hidden.

        Without `gradient`, the first result is that sum. With it, weight × the sum's gradient for
        the table is added there, and the second result is the same for `hidden`, (rows, width).
        """


class LogLoss(NamedTuple):
    """−log p of some documents' values, for each independent choice: one label, or each tag."""

    values: Floats  # (documents, choices)
    counts: Floats | float  # how many choices each stands for
    slopes: Floats  # (documents, states) the derivatives of `total` for the logits

    @property
    def total(self) -> float:
        return self.sum(self.values)

    def sum(self, values: NDArray[np.floating]) -> float:
        """Of any (documents, choices), with each choice counted as in `total`."""
        return float(np.sum(values.sum(axis=0) * self.counts, dtype=np.float64))


class Given(NamedTuple):
    """What a redraw of a block depends on."""

    hidden: Floats  # (documents, width) y, with a 1 in θ's column
    table: Floats  # (used, width)
    used: Indices  # (used,) the row of the whole table behind each row of this one


# From the block's present values to new ones, in a way that leaves p(block | y) unchanged.
Redraw = Callable[[SparseRows, Given], SparseRows]

Work = TypeVar("Work")
# A worker holds only the rows of the table that it asks for. So work on some documents' observed
# values is first prepared, which names its rows to the index, and is called once they have come.
Prepare = Callable[[SparseRows, np.random.Generator, RowIndex], Work]


@dataclass(frozen=True, eq=False)
class Block(ABC):
    """One field of a document, as visible units. Each *state* has a row of the model's table."""

    kind: ClassVar[str]  # Its name in a stored model.
    field_kinds: ClassVar[tuple[str, ...]]  # The kinds of field that it models.
    adds_to_scale: ClassVar[bool] = False  # Whether its values count towards a document's n.
    is_real: ClassVar[bool] = False  # Whether its values are real numbers, and not counts.
    # Whether a state's logit gains |w|²/2n, which is what integrating y out gives a lone state.
    has_square_term: ClassVar[bool] = False

    name: str
    start: int  # Its first row in the table.
    frequency: NDArray[np.float64]  # (states,) each one's total weight in the training documents
    observed: int  # Training documents that have the field.
    content: bool  # Whether it says what a document is about: codes and topics are made of these.

    @property
    def states(self) -> int:
        return len(self.frequency)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.states)

    @cached_property
    def probability(self) -> NDArray[np.float64]:
        """(states,) each state's share of the block's weight."""
        counts = np.where(self.frequency > 0, self.frequency, UNSEEN_COUNT)
        return counts / counts.sum()

    def amounts(self, rows: SparseRows) -> Floats:
        """(documents,) how much each has of the block, in words."""
        return rows.totals()

    def mean_amount(self) -> float:
        return float((self.frequency / self.observed).sum())

    def mean_square(self) -> float:
        """The part of the mean of |x|² that lies in a few directions. It limits the rate."""
        mean = self.frequency / self.observed
        return float(mean @ mean)

    # Parameters

    @abstractmethod
    def fitted_potentials(self) -> NDArray[np.float64]:
        """(states,) the θ of the best model without topics."""

    @abstractmethod
    def constant_potentials(self) -> NDArray[np.float64]:
        """(states,) the papers' θ, which does not depend on the data."""

    def redundant_rows(self) -> tuple[int, ...]:
        """Rows whose weights can be held at zero without losing any distribution."""
        return ()

    def unfitted_variance(self) -> float:
        """The variance that constant potentials add to a redrawn document. It limits the rate."""
        return 0.0

    # The conditional p(block | y), and its gradient

    @abstractmethod
    def predictor(self, candidates: int) -> Prepare[LogLikelihood]:
        """For predictive likelihood. Content comes cut into halves, as by `SparseRows.halves`."""

    @abstractmethod
    def sampler(self, candidates: int, moves: int) -> Prepare[Redraw]:
        """For contrastive divergence: the visible half of a Gibbs sweep."""

    @abstractmethod
    def baseline_likelihood(self, observed: SparseRows) -> float:
        """What `predictor` gives for these whole documents with fitted potentials and W = 0."""

    # Storage

    def description(self) -> dict[str, Any]:
        """Plain values from which, with the table's `frequency`, `described` makes it again."""
        names = ("name", "kind", "start", "states", "observed", "content")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def described(cls, stored: dict[str, Any], frequency: NDArray[np.float64]) -> Self:
        own = frequency[stored["start"] :][: stored["states"]]
        return cls(stored["name"], stored["start"], own, stored["observed"], stored["content"])


class CountBlock(Block):
    """A block of states that occur or not, and so can be predicted with a probability."""

    @abstractmethod
    def probabilities(self, logits: Floats) -> Floats:
        """(documents, states) each state's probability, from its natural parameter."""

    @abstractmethod
    def logits(self, probabilities: Floats) -> Floats:
        """The inverse of `probabilities`."""

    @abstractmethod
    def log_loss(self, logits: Floats, truth: Floats, counts: Floats | float = 1.0) -> LogLoss:
        """Of `truth`, (documents, states). In a sample of states, each stands for `counts`."""

    @abstractmethod
    def curvatures(self, probabilities: Floats) -> Floats:
        """The diagonal matrix that stands in for each document's Hessian of `log_loss`."""
