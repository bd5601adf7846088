"""One of several values, such as a label or a period: a multinomial with a single token.

With one token, y integrates out exactly. Given the other blocks, whose hidden mean is h,

    p(l | rest) ∝ exp(θ_l + w_l·h + |w_l|²/2n)
"""

from dharm.model.blocks.multinomial import Multinomial


class Discrete(Multinomial):
    kind = "discrete"
    field_kinds = ("category", "time")
    adds_to_scale = False
    has_square_term = True
