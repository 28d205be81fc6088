import numpy as np
import pytest

from t3a.adjusters import T3A, Head
from tests.runtime.adjusters.streams import GOLDEN, golden_cases


@pytest.mark.parametrize("name", GOLDEN)
def test_t3a_gives_the_logits_of_the_authors_code(request, name):
    for weight, bias, max_supports, batches, expected in golden_cases(request, name):
        adjuster = T3A(Head(weight, bias), max_supports)
        logits = np.concatenate([adjuster.step(batch) for batch in batches])
        np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-4, err_msg=f"M={max_supports}")
