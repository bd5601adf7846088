"""Sentences on two subjects in three languages, with vectors that know only the subject."""

import numpy as np
import pandas as pd

FRAMES = {
    "english": "the {} and the {} were with their {} in that {}",
    "german": "die {} und der {} sind nicht mit einem {} auf dem {}",
    "russian": "это {} или {} было для {} при {}",
}
NOUNS = {
    "english": ("goal keeper match referee league coach", "soup bread onion oven cheese pizza"),
    "german": ("tor torwart spiel pfiff liga trainer", "suppe brot zwiebel ofen käse pizza"),
    "russian": ("гол вратарь матч судья лига тренер", "суп хлеб лук печь сыр перец"),
}


def sentences(seed=0, **sizes):
    """So many in each language, one language after another."""
    rng, rows = np.random.default_rng(seed), []
    for language, size in sizes.items():
        for subject in np.arange(size) % 2:
            words = rng.choice(NOUNS[language][subject].split(), 4)
            vector = np.eye(8)[subject] + rng.normal(0, 0.1, 8)
            rows.append((FRAMES[language].format(*words), language, int(subject), vector.tolist()))
    return pd.DataFrame(rows, columns=["text", "written_in", "subject", "emb"])
