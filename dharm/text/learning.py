"""Make a tokeniser from the options, and fit it to the first documents of a new corpus."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from dharm.errors import InputError
from dharm.text import segmenters, stems
from dharm.text.languages import LANGUAGES, languages_in
from dharm.text.libraries import installed_version
from dharm.text.phrases import LINK, ROUNDS, commonest_spellings, find_phrases
from dharm.text.recognition import recognise
from dharm.text.sequences import Sequences
from dharm.text.settings import DEFAULT_MIN_LENGTH, WordSettings
from dharm.text.stop_words import stop_words_of
from dharm.text.tokeniser import Tokeniser
from dharm.text.words import split_words

log = logging.getLogger("dharm")

# The languages are recognised from the starts of so many documents.
GLANCED_DOCUMENTS = 300
_GLANCED_CHARACTERS = 300


def new_tokeniser(
    settings: WordSettings,
    own_stop_words: Iterable[str],
    fixed_vocabulary: bool,
    sample: Sequence[str] = (),
) -> Tokeniser:
    """Without forms and phrases. `own_stop_words` are the lines of the user's file."""
    glance = [text.lstrip()[:_GLANCED_CHARACTERS] for text in sample]
    languages = () if settings.tokenised else _languages(settings, glance)
    segmenter = settings.segmenter or segmenters.choose_segmenter(languages, glance)
    packages = [segmenters.PACKAGES.get(segmenter), settings.stem and stems.PACKAGE]
    untouched = fixed_vocabulary or settings.tokenised
    tokeniser = Tokeniser(
        min_length=settings.min_length or (1 if untouched else DEFAULT_MIN_LENGTH),
        digits=settings.digits,
        languages=languages,
        segmenter=segmenter,
        tokenised=settings.tokenised,
        stem=settings.stem,
        phrases=((),) * ROUNDS if settings.phrases else (),
        versions=tuple((name, installed_version(name)) for name in packages if name),
    )
    if fixed_vocabulary:
        return tokeniser
    return replace(tokeniser, stop_words=chosen_stop_words(settings, own_stop_words, tokeniser))


def _languages(settings: WordSettings, sample: Sequence[str]) -> tuple[str, ...]:
    if settings.language:
        return languages_in(settings.language)
    named = languages_in(settings.stop_words or "")
    scripts = {LANGUAGES[name].script for name in named}
    # Stop words name the language of their script; the text may have other scripts too.
    found = [name for name in recognise(sample) if LANGUAGES[name].script not in scripts]
    return (*named, *found) or ("english",)


def chosen_stop_words(
    settings: WordSettings, own: Iterable[str], tokeniser: Tokeniser
) -> tuple[str, ...]:
    """What `--stop-words` means for this tokeniser."""
    languages = languages_in(settings.stop_words or "")
    if settings.stop_words is None:
        languages = tokeniser.languages
    if languages and all(LANGUAGES[name].script != "Latin" for name in languages):
        languages += ("english",)  # It is often quoted, and shares no word with these.
    rules = (1, tokeniser.digits, tokeniser.segmenter, tokeniser.languages)
    lines = (line.split() if tokeniser.tokenised else split_words(line, *rules) for line in own)
    return tuple(sorted(stop_words_of(languages).union(*lines) - {""}))


def needs_sample(tokeniser: Tokeniser) -> bool:
    """Whether `fitted` has anything to learn."""
    return tokeniser.stem or bool(tokeniser.phrases)


def fitted(tokeniser: Tokeniser, sample: Sequence[str]) -> Tokeniser:
    """With the forms and phrases of the sample, where it is to have any."""
    words = terms = replace(tokeniser, stem=False).sequences(sample, gaps=bool(tokeniser.phrases))
    if tokeniser.stem:
        tokeniser = replace(tokeniser, forms=_forms(words, tokeniser.languages))
        terms = words.renamed(tokeniser.terms_for(words.terms))
    if not tokeniser.phrases:
        return tokeniser
    rounds, phrased = find_phrases(terms)
    wordings = commonest_spellings(phrased, words) if tokeniser.stem else ()
    found = [LINK.join(pair) for pairs in rounds for pair in pairs]
    first = [dict(wordings).get(phrase, phrase) for phrase in found[:3]]
    examples = f", such as {', '.join(first)}" if found else ""
    log.info(f"found {len(found):,} phrases in {len(sample):,} texts{examples}")
    return replace(tokeniser, phrases=rounds, wordings=wordings)


def _forms(words: Sequences, languages: tuple[str, ...]) -> tuple[str, ...]:
    if not any(LANGUAGES[name].stems for name in languages):
        raise InputError(
            f"there is no stemmer for {' or '.join(languages)}; leave --stem out, "
            "or name another language with --language"
        )
    totals = np.bincount(words.ids + 1, minlength=len(words.terms) + 1)[1:]
    counts = dict(zip(words.terms.to_pylist(), totals.tolist(), strict=True))
    return tuple(sorted(stems.commonest_forms(counts, languages)))
