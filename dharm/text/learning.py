"""Make a tokeniser from the options, and fit it to the first documents of a new corpus."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dharm.errors import InputError
from dharm.text import libraries
from dharm.text.documents import encodable
from dharm.text.languages import LANGUAGES, languages_in
from dharm.text.phrases import LINK, ROUNDS, commonest_spellings, find_phrases
from dharm.text.recognition import recognise, start_of
from dharm.text.segmenters import choose_segmenter
from dharm.text.sequences import Sequences
from dharm.text.settings import DEFAULT_MIN_LENGTH, WordSettings
from dharm.text.stemming import MOST_FORMS, commonest_forms
from dharm.text.stop_words import foreign_lists, stop_words_of
from dharm.text.tokeniser import Tokeniser
from dharm.text.words import EDITION, as_from_capitals

log = logging.getLogger("dharm")

# The languages are recognised from the starts of so many documents.
GLANCED_DOCUMENTS = 300


def new_tokeniser(
    settings: WordSettings,
    own_stop_words: Iterable[str],
    fixed_vocabulary: bool,
    sample: Sequence[str] = (),
) -> Tokeniser:
    """The tokeniser that the options ask for, before `fitted` teaches it forms and phrases.

    `own_stop_words` are the lines of the user's file, and `sample` shows the languages.
    """
    glance = list(map(start_of, sample))
    languages = () if settings.tokenised else _languages(settings, glance)
    segmenter = settings.segmenter or choose_segmenter(languages, glance)
    korean = "korean" in languages and _can_analyse_korean()
    packages = [
        libraries.SEGMENTERS.get(segmenter),
        settings.stem and libraries.STEMMER,
        korean and libraries.KOREAN_ANALYSER,
    ]
    untouched = fixed_vocabulary or settings.tokenised
    tokeniser = Tokeniser(
        min_length=settings.min_length or (1 if untouched else DEFAULT_MIN_LENGTH),
        digits=settings.digits,
        languages=languages,
        segmenter=segmenter,
        tokenised=settings.tokenised,
        stem=settings.stem,
        phrases=((),) * ROUNDS if settings.phrases else (),
        versions=tuple((name, libraries.installed_version(name)) for name in packages if name),
        rules=EDITION,
        korean=korean,
    )
    if fixed_vocabulary:
        return tokeniser
    stop_words = chosen_stop_words(settings, own_stop_words, tokeniser)
    foreign = foreign_lists(stop_words) if languages and settings.stop_words is None else ()
    return replace(tokeniser, stop_words=stop_words, foreign_stop_words=foreign)


def _can_analyse_korean() -> bool:
    if not (installed := libraries.is_installed(libraries.KOREAN_ANALYSER)):
        log.warning(
            "Korean words keep their particles, so 정부는 and 정부가 are two words; to make them "
            "one, run `pip install 'dharm[korean]'` before a new corpus is made"
        )
    return installed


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
    rules = replace(tokeniser.word_rules, min_length=1)
    lines = (
        line.split() if tokeniser.tokenised else rules.split(rules.prepared(line)) for line in own
    )
    words = set[str]().union(*lines)
    if tokeniser.rules > 1 and not tokeniser.tokenised:
        words |= set(map(as_from_capitals, words))
    return tuple(sorted((words | stop_words_of(languages, tokeniser.rules)) - {""}))


def needs_sample(tokeniser: Tokeniser) -> bool:
    """Whether `fitted` has anything to learn."""
    return tokeniser.stem or bool(tokeniser.phrases) or _loses_letters(tokeniser)


def _loses_letters(tokeniser: Tokeniser) -> bool:
    """Whether the capitals of its languages hide how a word is spelt."""
    return not {"german", "greek"}.isdisjoint(tokeniser.languages)


def fitted(tokeniser: Tokeniser, sample: Sequence[str]) -> Tokeniser:
    """The tokeniser with the spellings, forms of stems and phrases that it finds in `sample`."""
    if _loses_letters(tokeniser):
        tokeniser = replace(tokeniser, spellings=_spellings(tokeniser, sample))
    if not (tokeniser.stem or tokeniser.phrases):
        return tokeniser
    words = terms = replace(tokeniser, stem=False).sequences(sample, gaps=bool(tokeniser.phrases))
    if tokeniser.stem:
        tokeniser = replace(tokeniser, forms=_forms(words, tokeniser.languages))
        terms = tokeniser.stemmed(words)
    if not tokeniser.phrases:
        return tokeniser
    rounds, phrased = find_phrases(terms)
    wordings = commonest_spellings(phrased, words) if tokeniser.stem else ()
    found = [LINK.join(pair) for pairs in rounds for pair in pairs]
    first = [dict(wordings).get(phrase, phrase) for phrase in found[:3]]
    examples = f", such as {', '.join(first)}" if found else ""
    log.info(f"found {len(found):,} phrases in {len(sample):,} texts{examples}")
    return replace(tokeniser, phrases=rounds, wordings=wordings)


def _spellings(tokeniser: Tokeniser, sample: Sequence[str]) -> tuple[str, ...]:
    """The words with ß or a Greek accent, so that `STRASSE` can be read as `straße`.

    `Maßen` is left out, since `Massen` is a word too. A word is taken for such if the sample has it
    in small letters at least half as often.
    """
    rules = replace(tokeniser.word_rules, segmenter="pairs", korean=False)
    texts = pa.array([encodable(rules.prepared(text)) for text in sample], pa.large_string())
    tokens, repeats = pc.utf8_split_whitespace(texts).flatten().value_counts().flatten()
    telling = pc.and_not(
        pc.match_substring_regex(tokens, r"ß|ss|\p{Greek}"), pc.utf8_is_upper(tokens)
    )
    counts: Counter[str] = Counter()
    for token, count in zip(
        *(a.filter(telling).to_pylist() for a in (tokens, repeats)), strict=True
    ):
        for word in rules.split(token):
            counts[word] += count
    best: dict[str, str] = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        if (bare := as_from_capitals(word)) != word and 2 * counts[bare] < counts[word]:
            best.setdefault(bare, word)
    return tuple(sorted(list(best.values())[:MOST_FORMS]))


def _forms(words: Sequences, languages: tuple[str, ...]) -> tuple[str, ...]:
    if not any(LANGUAGES[name].stems for name in languages):
        raise InputError(
            f"there is no stemmer for {' or '.join(languages)}; leave --stem out, "
            "or name another language with --language"
        )
    totals = np.bincount(words.ids + 1, minlength=len(words.terms) + 1)[1:]
    counts = dict(zip(words.terms.to_pylist(), totals.tolist(), strict=True))
    return tuple(sorted(commonest_forms(counts, languages)))
