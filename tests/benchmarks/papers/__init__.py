"""The experiments of the two papers. Run them with `python -m tests.benchmarks.papers`.

"Paper" means the paper's preset, and "default" means dharm's own settings. A figure is the mean and
standard deviation over three seeds, which also draw the random splits. The presets take the rate
from the documents' mean counts and length, and the prior variance is 1.

To fit in minutes, the paper runs take fewer or smaller steps than the presets do. `--full` removes
these cuts, and no figure in the manual was measured with it.

- nips-topics: 400 steps of 435 documents, one seed. With fitted potentials, 300 steps of 218 at
  rate .0003, or half of that for MCL.
- news-topics: 300 steps of 1,024.
- fading: 1,200 steps of 128.
- retrieval: 500 steps of all documents.
- domains: 1,000 steps of 256.
- years: 1,000 steps of 100.
"""
