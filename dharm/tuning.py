"""The numbers that were chosen by measurement, each with its reason.

They are the same for every corpus, and none is an option. `python -m tests.benchmarks.ablations`
switches the mechanisms of training off, one at a time. Limits on memory, time or what a page shows
stand beside the code that they serve, and so do the rules of words, which stored corpora rely on.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class VocabularyTuning:
    """Which words a model keeps, unless --min-df, --max-df and --max-words say otherwise."""

    # (documents, min_df): a word in fewer documents is noise, but a small corpus can spare none.
    min_df: tuple[tuple[int, int], ...] = ((0, 1), (50, 2), (1000, 3), (5000, 5))
    predicting_min_df: int = 2  # A rare word says little of topics, but may give a label away.
    max_df: float = 0.5  # A word in most documents parts no topics,
    max_df_documents: int = 50  # though among fewer documents than this it may be there by chance.


@dataclass(frozen=True)
class StartTuning:
    """The first weights: see `model.start`."""

    # (topics, hidden units). More units than this gained nothing. With θ and a scratch column, a
    # row then fills whole vectors of 16.
    units: tuple[tuple[int, int], ...] = ((0, 62), (101, 126))
    # The sample has so many documents, or so many words if they are short, or is a tenth of a
    # larger corpus. Three times as much changed no score.
    documents: int = 12_000
    words: float = 1.2e6
    # The share of it that each iteration sees. Training finishes the job sooner than a third would.
    iterations: tuple[float, ...] = (1 / 3, 1)
    # Added to each word's frequency, as a multiple of the mean. Without it, the leading directions
    # go to a few documents that share many rare words: encoded binaries, signatures.
    smoothing: float = 2.0
    longest_row: float = 2.0  # Times the median: a rare word must not swamp its documents.
    noise: float = 0.01  # The deviation of random weights beside other information,
    random_size: float = 0.1  # and where they are all that adaptive steps begin with.


@dataclass(frozen=True)
class StepsTuning:
    """How long and how fast to train, unless --epochs, --batch, --rate and so on say otherwise."""

    visits: float = 230  # Times √documents, or one epoch: held-out gain has levelled off by then.
    slow_visits: float = 2  # Times as many for CD, a predicted field or a random start.
    batch: int = 512  # Documents a step: one chunk. Smaller steps cost more than they gain.
    # Beyond this many documents it grows by a power of them, since a large corpus has steps to
    # spare and more workers to keep busy.
    batch_documents: int = 30_000
    batch_power: float = 0.6
    # A corpus counts as sorted if neighbours are this much more alike than any two documents. arXiv
    # has 2.3 by category, and 1.4 by date: a slow drift, which a few shards far apart cover.
    sorted_likeness: float = 1.6
    least_steps: int = 48  # A tiny corpus gets smaller steps, or momentum would never build up,
    least_batch: int = 8  # but none smaller than this.
    # The adaptive rate at a million tokens. It goes with their square root, within these limits: a
    # small corpus is fitted quickly, and a lower rate keeps it from fitting noise.
    rate: float = 0.15
    rates: tuple[float, float] = (0.03, 0.18)
    unscaled_power: float = 0.75  # Without the scale n, the rate falls as the length to this power.
    long_text: float = 150  # Tokens from which the redraw of a text may fall on a single word.
    momentum: float = 0.5  # More overshoots in runs of a few hundred steps.
    prior_variance: float = 1.0  # Trained weights are of order 1.
    warm_up: float = 0.05  # The share of the steps over which the rate rises, while v is rough.
    square_decay: float = 0.99  # β₂. A rare word has too few visits for Adam's usual 0.999.
    # Kept of the largest value in a row of one chunk's gradient. The row then travels in a byte a
    # value, and its error is 2%, far below the noise of the chunk's sample of documents.
    gradient_bits: int = 6
    candidates: int = 1024  # Up to here, more gain more than epochs do in the same time.
    matching_candidates: int = 256  # Beside matching, more change no code.
    candidate_power: float = 0.75  # Of a word's frequency, as in word2vec: rare words get turns.
    cd_candidates: int = 256  # Up to this many states, an exact draw costs less than moves,
    exact_draw_tokens: float = 16  # and up to so many again for each this many tokens of a text.
    metropolis_moves: int = 8  # Most tokens have then left the word that they started on.
    least_proposals: int = 1024  # With fewer, a rare word that is offered often reinforces itself.


@dataclass(frozen=True)
class MatchingTuning:
    """The default objective: see `model.matching`."""

    group_documents: int = 512  # At most so many of a chunk are told apart; more gain nothing.
    temperature: float = 0.25  # Lower learns accidents of wording, and higher only broad subjects.
    neighbour_share: float = 0.65  # With more, codes lose all but their subject.
    neighbour_temperature: float = 0.07  # A few nearest neighbours then get most of that share.
    predicted_every: int = 4  # The words' own conditional costs more, and needs fewer documents.
    least_held_out: int = 30  # With fewer, the held-out score is too noisy to stop by.
    patience: int = 2  # Checks without a better held-out score, after which training stops.


@dataclass(frozen=True)
class PredictingTuning:
    """What changes with --predict."""

    content_worth: float = 0.5  # All of a document's words count as much as this many labels.
    # A field that costs more nats a document, such as a list of authors, gets less weight: it would
    # spend the hidden units on memorising the training documents.
    label_nats: float = 4.0
    rate: float = 0.6  # Times the usual one, as a label is fitted quickly.
    prior_variance: float = 0.25  # A label counts many times over, so more must hold it back.
    paces: tuple[float, float] = (0.05, 1.3)  # Common words move less; the median word has 1.
    emphasis_floor: float = 0.1  # Leaves codes able to tell apart the documents of one label.
    code_sharpness: float = 3.0  # Labels lie further apart than topics.


@dataclass(frozen=True)
class ClassifierTuning:
    """From the harmonium's conditionals to calibrated probabilities: see `model.prediction`."""

    documents: int = 12_000  # The sample that a correction is fitted to.
    states: int = 1024  # A larger block gets none, as the fit is dense, and is only calibrated.
    prior_variance: float = 3.0  # More gains a little on many fine labels, and overfits few texts.
    curvature: float = 0.3  # About the mean of 1 − p for a true label. It only speeds the search.
    tolerance: float = 3e-3  # The share of the loss that a step of the fit must still promise.
    # The prior of a calibration's coefficients. Its mean is what is usual in real corpora, and
    # serves where little is held out. A wider one follows the luck of a few documents.
    calibration: tuple[float, ...] = (0.2, 0.6, 0.0, 0.0, 0.0, -4.5)
    deviations: tuple[float, ...] = (0.3, 0.3, 0.3, 0.5, 0.3, 1.5)


@dataclass(frozen=True)
class BoilerplateTuning:
    """Finding signatures and templates, and holding them back: see `model.boilerplate`."""

    documents: int = 12_000  # A signature that is in fewer than a thousandth wins no topic,
    least_documents: int = 12
    words: int = 6000  # and nor does one of rarer words than these.
    sketch: int = 96  # Columns. Unrelated words get cosines of about ±0.1,
    least_correlation: float = 0.6  # which is far below this.
    correlation_power: int = 6  # Only a nearly constant companion counts in full.
    # Between these mean weights in its documents, a word goes from counting in full to not at all:
    # a document repeats its subject, and not its signature.
    said_once: tuple[float, float] = (1.3, 1.9)
    usual: float = 0.9  # What words of this share of the corpus stay within is not boilerplate.
    halving: float = 4.0  # A document with this much counts half towards topics' words.
    # And that weight to this power towards where topics lie. In full, it would lose a subject on
    # which one writer has written the most.
    clustering_power: float = 0.75


@dataclass(frozen=True)
class ReadoutTuning:
    """From weights to topics and codes: see `model.readout` and `model.clustering`."""

    documents: int = 12_000  # The sample that is clustered,
    documents_per_topic: int = 100  # or this many for each topic, if that is more.
    # Shares of full whitening. More gives small subjects topics of their own, with more telling
    # words. Less keeps broad subjects together, which codes need, and agrees better between seeds.
    topic_whitening: float = 0.75
    code_whitening: float = 0.15
    variance_floor: float = 0.02  # Of the mean variance, so that whitening does not lift noise.
    code_sharpness: float = 2.0  # Sharper codes find broad subjects, and flatter ones neighbours.
    member_sharpness: float = 20.0  # A typical document then belongs to one topic.
    spare_clusters: int = 100  # Merging these away undoes the luck of k-means' first centres.
    topics_at_once: int = 200  # That costs their square, so more are found by region,
    region_topics: int = 40  # with about so many in each,
    region_spare: float = 0.5  # and this share to spare.
    reachable_centres: int = 8  # While topics settle, a document hardly ever moves beyond these.
    trial_centres: int = 6  # k-means++ takes the best of so many, as scikit-learn's about does.
    few_documents: int = 3000  # Enough to find first centres in, or to cluster again for stability.
    rough_rounds: int = 3  # Of k-means: enough for clusters that are yet to be merged,
    clustering_rounds: int = 8  # and for the topics to settle.
    seed_pull: float = 1.0  # A seed's words pull its topic as hard as all its documents do.
    least_documents: int = 5  # For each topic. Fewer have no words in common but by chance.
    most_chosen: int = 200  # The most topics that `--topics auto` considers.
    # It takes the most topics that score within this share of the best. The score is flat near its
    # peak, and topics are more easily merged than split.
    near_best: float = 0.03
    split_tries: int = 5  # Of 2-means, for each topic that may be split: one try often ends badly.
    stability_runs: int = 3  # Each costs about as much as finding the topics. Many get one run.
    rate_power: float = 1.4  # Above 1, a word in many of a topic's documents beats a rare one.
    rate_damping: float = 0.01  # Of a word's overall rate: one that a topic lacks scores finitely.
    exclusivity: float = 3.0  # Keeps neighbouring topics from repeating each other's words.
    # Beyond so many topics it falls as their number to this power. Many must share a subject's
    # words, or they are left with oddities.
    exclusive_topics: int = 50
    leniency: float = 0.11
    discount: float = 0.9  # Off a word's documents in a topic: one may be there by chance.
    trivial_unit: float = 0.1  # Of the strongest unit's weights: the prior has emptied it.

    def led_by(self, lead: float) -> "ReadoutTuning":
        """Moved towards the wing's own values, as far as it leads the words."""
        share = min(max(lead - 1, 0) / (wing.full_lead - 1), 1)
        names = ("topic_whitening", "code_whitening", "code_sharpness")
        moved = {n: (1 - share) * getattr(self, n) + share * getattr(wing, n) for n in names}
        return replace(self, **moved)


@dataclass(frozen=True)
class NearestTuning:
    """Searching many topics: see `model.nearest`."""

    exact_centres: int = 512  # Up to here, one dense product is as quick as cells are.
    cell_centres: int = 32
    cells: int = 8  # That are searched. No fewer than the topics that a document may mix.
    rounds: int = 3  # Of k-means, which makes the cells.


@dataclass(frozen=True)
class WingTuning:
    """Embeddings beside the words: see `model.wing` and `model.blocks.gaussian`."""

    documents: int = 1500  # The sample in which the vectors are held against the words.
    neighbour_share: float = 0.01  # Of that sample: a document's neighbours, at any size.
    standard_errors: float = 3.0  # Taken off the agreement, so that chance earns no weight at all.
    # The agreement is about 2.2 for a good embedder, and 1 for one that lacks the language. The
    # best lead of the first is 2 beside 5 words and 0.4 beside 100. The second's is a tenth.
    lead: float = 0.48
    agreement_power: float = 2.75
    length_power: float = 0.55
    enough_documents: int = 10_000  # With a tenth as many, the best lead is 2.5 times as high.
    scarcity_power: float = 0.4
    most_lead: float = 10.0  # Words then no longer part languages, but still code a text alone.
    hidden_square: float = 9.0  # About the mean of |h|², at which σ² suits the first weights.
    start_documents: int = 3000  # Enough for the leading directions of words and vectors together.
    weight: float = 0.1  # Of its conditional. With more, words learn nothing but the vectors.
    pace: float = 0.3  # Its rows' steps, beside their size: every document moves every one.
    prior_words: float = 3.0  # Times the lead: what a vector adds to `SharesTuning.prior_words`.
    # From this lead on, the readout has the next three values. An embedder's geometry is right as
    # it is, so topics need little whitening, and codes are to keep its near neighbours.
    full_lead: float = 2.0
    topic_whitening: float = 0.15
    code_whitening: float = 0.5
    code_sharpness: float = 0.7


@dataclass(frozen=True)
class SharesTuning:
    """A document's proportions: see `model.shares`."""

    topics: int = 8  # That one document may mix. More only share out its common words.
    least_vote: float = 0.02  # A topic with less of a word is not chosen for that word's sake.
    documents: int = 6000  # Enough to correct topics' sizes, where no attribute needs them all,
    documents_per_topic: int = 20  # or this many for each topic, if that is more.
    rounds: int = 10  # Of EM. By then a topic that the words do not need has all but gone.
    prior_words: float = 3.0  # The document's cluster counts as so many words of it.


@dataclass(frozen=True)
class AssignmentTuning:
    """When a document has a topic: see `model.document_fit`."""

    # ε, times the words' perplexity. A lower one lets in long foreign texts, by their everyday
    # words, and a higher one short texts on subjects near the model's.
    floor: float = 8.0
    # N₀, over the usual length. With none, most foreign questions fit a model of long texts. With
    # more, so few of its own titles do that nothing is gained.
    padding: float = 0.1
    refused: float = 0.05  # Of held-out documents. Later ones drift, and nine in ten must pass.
    # Of their median fit, at most. Where all are alike, a text on two subjects must still pass.
    of_median: float = 0.75
    # Where none was measured, the least fit is this part of the usual one for long texts,
    of_usual_fit: float = 0.7
    short_length: float = 5.0  # and half as much for texts of this length.
    # A text on one subject still gives some topic up to this much of what its own gets. So a
    # document lies wholly in hidden topics unless another has more.
    of_hidden_share: float = 1 / 3
    # Of a vector's |x|² / σ². From 1 on, more foreign texts get none.
    remoteness_power: float = 2.0
    least_of_vector: float = 0.15  # Where none was measured. Even a model of 80 documents needs it.
    of_usual_for_vector: float = 0.55  # As `of_usual_fit`, whatever the length of the texts.


@dataclass(frozen=True)
class ValidationTuning:
    """Watching a run on held-out documents."""

    holdout: float = 0.05  # The share held out, at most. It is otherwise
    holdout_root: float = 3  # this over √documents, as precision follows their number alone.
    documents: int = 300  # Held-out documents that are scored during training.
    training_documents: int = 64  # These tell a divergence from overfitting.
    checks: int = 10  # At least so many, at fixed steps, so that nothing depends on timing.
    steps_between_checks: int = 50  # At most, up to 100 checks: each costs about a step.
    # Tried for `TopicModel.encoder_scale`. The best lies on a broad peak.
    encoder_scales: tuple[float, ...] = (1, 1.7, 2.5, 3.2, 4, 5.2, 7.5, 11, 16)
    longest_weights: float = 3.0  # A logit is then at most 9. Short texts want less, and long more.
    worst_loss: float = 5.0  # Nats a word below zero weights, which no sane run comes near.
    enough_to_warn: float = 30  # Values held out. With fewer, a negative gain may be chance.


@dataclass(frozen=True)
class WarmStartTuning:
    """Retraining from an earlier model: see `training.warm`."""

    replayed: float = 0.5  # Old documents for each changed one, so that old topics are not lost,
    least_replayed: int = 3000  # and at least enough for each topic to be found again.
    replayed_shards: int = 4  # At least, spread over the history. Each must be read whole.
    # Over many small rounds, topics stay where the first documents put them: after 100 rounds of
    # arXiv, mAP was .023 below a fresh fit's. One round that visited all and held the topics
    # loosely won half of that back, and changed the meaning of 4 topics where a fresh fit did 22.
    renewal_rounds: int = 32  # So that is done after this many rounds at least,
    renewal_share: float = 0.25  # once this share has changed: a fixed cost for each document.
    outgrown: float = 5  # With so many times as many new documents as old, a fresh fit is better.
    outweighed: float = 3  # Vectors that earn this many times their lead are worth a fresh fit.
    pace: float = 2.0  # Times the share of a word's evidence that is visited, up to 1.
    noise: float = 1e-3  # A new word starts with next to no weight.
    pull: float = 0.15  # Over the share of documents that changed, it holds a topic in place.
    deserted: float = 0.3  # A topic with less of an even share has lost its documents,
    deserted_pull: float = 100.0  # and is held still, so that it fades and does not wander.
    clustering_rounds: int = 3  # Following topics takes fewer rounds than finding them,
    sample_share: float = 0.3  # and fewer documents.
    documents_per_topic: int = 10  # With fewer in sight, topics cannot be told apart.


@dataclass(frozen=True)
class ThemesTuning:
    """New subjects among new documents: see `training.warm.themes`."""

    burst: float = 5.0  # Times a word's earlier rate. Ordinary months stay below.
    burst_documents: int = 5  # A rarer word bursts by chance.
    member_share: float = 0.2  # Of a document's weight: it is then about the theme.
    least_members: int = 20  # A smaller theme could not hold a topic,
    least_member_share: float = 0.01  # nor one with less of the new documents.
    least_words: int = 10  # Fewer are a name or a phrase.
    most: int = 5  # In one round. With more, the batch is better fitted afresh.
    seed_share: float = 0.1  # Taken for the share that a seed's words have in its documents.
    faded: float = 0.1  # A topic with less of an even share gives its id to a theme.
    covered: float = 0.3  # A topic with this share of its best words in a theme is that theme.
    lockstep: float = 0.8  # The Jaccard index of two words' documents, if they come as one text.
    lockstep_words: int = 4  # Fewer are a name, such as "Gravitational Wave Observatory".
    lockstep_documents: int = 10  # In fewer, words coincide by chance.


@dataclass(frozen=True)
class LineageTuning:
    """Which topic is which from one version to the next: see `training.warm.lineage`."""

    words: int = 20  # A topic's best words, by which it is known.
    same_meaning: float = 0.2  # A topic that keeps less of them has become another,
    drifted: float = 0.7  # and one that keeps less than this is worth a look.
    moved: float = 1.25  # The odds ratio of shares from which a round reports a rise or a fall.
    seniority: float = 0.1  # Where twin topics become one, the older id keeps the meaning.


@dataclass(frozen=True)
class GateTuning:
    """Judging a job's candidate against its live model: see `jobs.gate`."""

    documents: int = 1000  # Old ones, and as many recent ones: enough to see a tenth lost.
    holdout: float = 0.05  # No version trains on these, as the gate needs some of every batch.
    least_groups: int = 5  # Fewer give no usable standard error.
    turnover_tolerance: float = 0.75  # Where most data is replaced, subjects may move on.
    least_scale: float = 0.1  # A share of a score near zero would be mere noise.


@dataclass(frozen=True)
class ScreenTuning:
    """Telling garbage and spam from news: see `jobs.screening` and `jobs.spam`."""

    documents: int = 1000  # Enough for a batch's typical document,
    searched_documents: int = 10_000  # but spam and themes may be in one document of a hundred.
    least_documents: int = 10  # Fewer say too little, and do little harm,
    recent_batches: int = 32  # but are searched for spam along with so many other small batches.
    least_usual: int = 300  # What is usual need not be known much better than a batch is.
    least_held_out: int = 5  # With fewer, nobody knows what is usual.
    strange: float = 0.5  # A document with less of the usual share of known words is strange,
    most_strange: float = 0.5  # and a batch of mostly such is in another language or garbled.
    least_gain: float = 0.25  # Of the usual gain. Shuffled words have none.
    # Of the usual concord of words and vectors. Another embedder's vectors have none, a new
    # subject has three quarters or more, and text of another kind altogether a quarter.
    least_concord: float = 0.15
    telling_gain: float = 0.05  # A model that gains less on its own documents cannot judge others.
    theme_room: float = 0.25  # The share of a round that a batch on a foreign theme may be.
    spam_share: float = 0.1  # Of a document's tokens. Signatures have less, and win no topic.
    spam_reach: float = 0.005  # Of the batch's documents. Rarer spam wins no topic either.
    spam_repeats: int = 3  # The median count of its words. A quotation and a signature give 2.
    subject_habit: float = 0.1  # This share of a new subject may repeat words, as score tables do.
    whole_gain: float = 0.5  # Of the usual gain: with that much, a text makes sense by itself.
    scattered: float = 0.45  # The mean unit code's length: under .4 with spam, over .5 otherwise.


@dataclass(frozen=True)
class SearchTuning:
    """Ranking documents: see `analysis.search`. A weight is beside 1 for the words' best score."""

    saturation: float = 1.5  # BM25's k₁ and b, at the values that libraries have by default.
    length_normalisation: float = 0.75
    # From 0.3 to 0.7, three judged collections gain or hold level. At 1, exact facts get lost.
    topics_for_text: float = 0.5
    # A short text gives a rough direction, which its best hits steady. 3 to 10 do about as well.
    feedback_documents: int = 5
    # A whole document has many words that are beside its subject. From 2 to 10, this finds more
    # documents with its label than either score alone does, on four corpora.
    topics_for_example: float = 5.0
    vectors: float = 1.5  # With a wing. From 1 to 2, the judged collections do about as well.
    trusted_lead: float = 0.4  # A good embedder's beside 100 words. With less, vectors count less.
    compared_topics: int = 256  # Of more, so many make the codes by which documents are compared.
    smoothed_documents: int = 50  # The best so many move
    smoothing: float = 0.5  # this far towards the mean score
    neighbours: int = 10  # of so many nearest among them. Fewer are too noisy.


@dataclass(frozen=True)
class IdsTuning:
    """Telling a correction from another document with the same id: see `corpus.matching`."""

    faulty_keys: float = 0.1  # A column of keys has a stray repeat or gap, and one of values many.
    few_rows: int = 10  # Fewer ids like 1, 3, 4 are more likely corrections than a count of rows.
    # An edit keeps this much of the likeness that unrelated neighbours lack. Rewording a third of a
    # text leaves 0.5.
    edit_likeness: float = 0.4
    most_rewritten: int = 20  # So many unrelated texts under known ids are no ordinary corrections.


@dataclass(frozen=True)
class TrendsTuning:
    """Topics over time: see `analysis.trends` and `training.share_sums`."""

    # Of the changes that are called real, by Benjamini and Hochberg's rule. It is under the usual
    # 5%, as documents are not quite independent and a job tests again in every round.
    false_discoveries: float = 0.01
    least_ratio: float = 1.1  # Of a share's odds. A smaller change is of no interest, however sure.
    left_of_mix: float = 0.5  # A change has gone away if the fixed mix leaves less of it.
    # A source that joins spills over into other categories. So where the fixed mix leaves under a
    trace_of_mix: float = 0.2  # fifth of a change,
    least_ratio_of_trace: float = 1.5  # the rest must be large in itself to count.
    prior_documents: float = 2.0  # The weight of a topic's usual variance in one point's.
    enough_documents: int = 20  # A point with fewer is thin. So is a period with less than
    enough_of_neighbours: float = 0.6  # this share of both its neighbours' documents,
    enough_of_median: float = 0.1  # or this share of the median period's.
    recounted_documents: int = 3000  # A round visits so small a corpus whole, and codes it again;
    recounted_share: float = 0.2  # a larger one whenever this share of it has changed.


vocabulary = VocabularyTuning()
start = StartTuning()
steps = StepsTuning()
matching = MatchingTuning()
predicting = PredictingTuning()
classifier = ClassifierTuning()
boilerplate = BoilerplateTuning()
readout = ReadoutTuning()
nearest = NearestTuning()
wing = WingTuning()
shares = SharesTuning()
assignment = AssignmentTuning()
validation = ValidationTuning()
warm_start = WarmStartTuning()
themes = ThemesTuning()
lineage = LineageTuning()
gate = GateTuning()
screen = ScreenTuning()
search = SearchTuning()
ids = IdsTuning()
trends = TrendsTuning()
