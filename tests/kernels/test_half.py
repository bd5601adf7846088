import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dharm.kernels.half import take_halves, to_halves


def plainly_halved(values):
    """To eleven significant bits, with ties away from zero, within the format's range."""
    fractions, exponents = np.frexp(np.abs(values).astype(float))
    sizes = np.ldexp(np.floor(fractions * 2**11 + 0.5), exponents - 11)
    return np.sign(values) * np.where(sizes > 2.0**-18, np.minimum(sizes, 2**14 - 8), 0)


@given(
    arrays(np.float32, (5, 40), elements=st.floats(-(2.0**20), 2.0**20, width=32)),
    st.integers(0, 40),
    arrays(np.int32, st.integers(0, 7), elements=st.integers(0, 4)),
)
def test_halves_keep_eleven_bits(values, smaller, rows):
    values = np.ldexp(values, -smaller)
    halves = to_halves(values)
    assert halves.nbytes == values.nbytes / 2
    assert (take_halves(halves, rows) == plainly_halved(values)[rows]).all()
