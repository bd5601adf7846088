"""The kinds of visible block. A new kind is a subclass of `Block` in one file, listed here."""

from dharm.model.blocks.base import Block, CountBlock
from dharm.model.blocks.bernoulli import Bernoulli
from dharm.model.blocks.discrete import Discrete
from dharm.model.blocks.gaussian import Gaussian
from dharm.model.blocks.multinomial import Multinomial

__all__ = ["FOR_FIELD", "KINDS", "Block", "CountBlock", "Gaussian"]

KINDS: dict[str, type[Block]] = {
    block.kind: block for block in (Multinomial, Bernoulli, Discrete, Gaussian)
}
FOR_FIELD = {field: block for block in KINDS.values() for field in block.field_kinds}
