import numpy as np
import pytest

from dharm.model.minimum import minimum


@pytest.mark.parametrize("scale", [0.05, 1, 1000])
def test_the_minimum_of_a_bowl_whatever_its_scale(scale):
    rng = np.random.default_rng(0)
    factor, centre = rng.normal(size=(40, 10)), rng.normal(0, 30, 10)
    hessian = scale * factor.T @ factor / 40

    def loss(point):
        gradient = hessian @ (point - centre)
        return 1 + (point - centre) @ gradient / 2, gradient

    np.testing.assert_allclose(minimum(loss, 10, 1e-9), centre, atol=0.05)
