import numpy as np
import pytest

from t3a.adjusters.products import product


@pytest.mark.parametrize("shape", [(7, 512), (256, 2048), (1000, 1000), (2, 300_000)])
def test_pieces_add_up_to_the_whole_product(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    for one in (matrix, matrix.T):
        np.testing.assert_allclose(product(one, one[0]), one @ one[0], atol=1e-8)
