"""How time, memory and traffic grow with the vocabulary, the corpus and the workers.

Every figure is from the commands themselves, with real worker processes, and the driver shares
their cores. Memory is the peak resident size. Each of 40 planted topics is "found" if some learned
topic's ten best words are all its own. Where two set-ups are close, they take turns three times,
and the medians count.

A lone worker has the other core for the driver and for reading ahead, and two workers do not. The
corpora have a fixed vocabulary, whereas real text keeps bringing new words, whose counts the driver
holds until it has pruned them.
"""
