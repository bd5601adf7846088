import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from dharm.text.features import weighted

COUNTS = st.integers(1, 1000) | st.floats(0, 2.0**100, width=32)


@given(st.lists(COUNTS, max_size=40))
@example([1, 2, 256, 257, 0.5, 0.1])
def test_a_count_has_its_weight_whatever_stands_beside_it(values):
    counts = np.array(values, np.float32)
    counts.flags.writeable = False
    plain = np.where(counts < 1, counts, 1 + np.log(np.maximum(counts, 1)))
    assert weighted(counts, "log").tobytes() == plain.tobytes()
