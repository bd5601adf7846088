"""Turn the settings into a weighted list of conditionals, and that into a gradient."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from dharm import tuning
from dharm.errors import InputError
from dharm.model.blocks import Block
from dharm.model.contrastive import ContrastiveGradient
from dharm.model.layout import Conditional, Layout
from dharm.model.matching import MatchingGradient
from dharm.model.predictive import PredictiveGradient
from dharm.model.sums import Objective, Task, Term
from dharm.options import name_key, suggest
from dharm.training.settings import TrainSettings


def named_fields(names: Sequence[str], fields: Sequence[str], option: str) -> tuple[int, ...]:
    """The positions of the named fields."""
    keys = [name_key(field) for field in fields]
    for name in names:
        if name_key(name) not in keys:
            raise InputError(
                f"{option}: the corpus has no field {name!r}; {suggest(name, fields)} "
                "(--category, --tags and --time make fields when raw files are read)"
            )
    return tuple(sorted({keys.index(name_key(name)) for name in names}))


def written_conditionals(terms: Sequence[str], fields: Sequence[str]) -> tuple[Conditional, ...]:
    """From terms such as `label` and `text,authors=0.05`."""
    conditionals = []
    for term in terms:
        names, equals, number = term.rpartition("=") if "=" in term else (term, "", "1")
        try:
            weight = float(number)
        except ValueError:
            weight = math.nan
        if not 0 < weight < math.inf:
            raise InputError(f"--conditional {term}: the weight after {equals} must be above 0")
        targets = named_fields(names.split(","), fields, "--conditional")
        conditionals.append(Conditional(targets, weight))
    return tuple(conditionals)


def conditionals_for(settings: TrainSettings, layout: Layout) -> tuple[Conditional, ...]:
    fields = [block.name for block in layout.blocks]
    every = tuple(range(len(fields)))
    if settings.objective in ("ml", "mcl"):
        return (Conditional(every),)
    if settings.conditional:
        return written_conditionals(settings.conditional, fields)
    targets = predicted_blocks(settings, layout)
    rest = tuple(b for b in every if b not in targets)
    wing = [Conditional(layout.real, tuning.wing.weight)] if layout.wing else []
    if settings.objective == "cl":
        return (Conditional(targets),)
    if not targets:
        return (Conditional(layout.content), *(Conditional((b,)) for b in layout.attributes), *wing)
    if settings.preset != "default":  # The paper's: each side given the other, weighted alike.
        return (Conditional(targets), Conditional(rest))
    nats = sum(_surprise(layout.blocks[b]) for b in targets)
    weight = (
        layout.length
        / tuning.predicting.content_worth
        * min(tuning.predicting.label_nats / nats, 1) ** 2
    )
    return (
        Conditional(targets, max(weight, 1.0)),
        Conditional(layout.content),
        *(Conditional((b,)) for b in rest if b in layout.attributes),
        *wing,
    )


def _surprise(block: Block) -> float:
    """About the nats that a document's values of the block cost, by their frequencies alone."""
    return max(float(-(block.frequency @ np.log(block.probability)) / block.observed), 1e-9)


def gradient_for(settings: TrainSettings, layout: Layout) -> Task:
    conditionals = conditionals_for(settings, layout)
    assert settings.candidates is not None
    if settings.gradient == "direct":
        return Objective(tuple(_direct_terms(settings, layout, conditionals, settings.candidates)))
    return ContrastiveGradient(
        layout,
        conditionals,
        settings.candidates,
        sweeps=settings.sweeps,
        samples=settings.samples,
        multi_conditional=settings.objective == "mcl",
        raw_counts=settings.counts == "raw",
    )


def _direct_terms(
    settings: TrainSettings, layout: Layout, conditionals: tuple[Conditional, ...], candidates: int
) -> Iterator[tuple[Term, int]]:
    """Beside matching, words and wing are predicted for only some documents: it is much cheaper."""
    if not settings.matching:
        yield PredictiveGradient(layout, conditionals, candidates), 1
        return
    # A document's match counts once for each of its words, as they do when they are predicted.
    yield MatchingGradient(layout, settings.matching * layout.length), 1
    coded = {layout.content, layout.real} if layout.wing else {layout.content}
    for is_coded, stride in ((True, tuning.matching.predicted_every), (False, 1)):
        if own := tuple(c for c in conditionals if (c.targets in coded) == is_coded):
            yield PredictiveGradient(layout, own, candidates), stride


def predicted_blocks(settings: TrainSettings, layout: Layout) -> tuple[int, ...]:
    return named_fields(settings.predict, [block.name for block in layout.blocks], "--predict")


def modelled_blocks(settings: TrainSettings, layout: Layout) -> list[tuple[int, ...]]:
    """The groups of blocks whose predictive likelihood the objective ought to raise."""
    conditionals = conditionals_for(settings, layout)
    modelled = {b for conditional in conditionals for b in conditional.targets}
    whole = any(len(c.targets) == len(layout.blocks) for c in conditionals)
    # Words that CD redraws given only their attributes are not asked to predict one another.
    related = set(layout.content) <= modelled and (whole or settings.gradient == "direct")
    return [layout.content] if related else [(b,) for b in layout.attributes if b in modelled]


def check_fields(fields: list[str], settings: TrainSettings) -> None:
    """Refuse a misspelt field before any work is done."""
    named_fields(settings.predict, fields, "--predict")
    written_conditionals(settings.conditional, fields)
