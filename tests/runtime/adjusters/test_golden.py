import re

import numpy as np
import pytest

from t3a.adjusters import T3A, Head


@pytest.mark.parametrize("name", ["pacs-cartoon", "pacs-art-large-bias"])
def test_t3a_gives_the_logits_of_the_authors_code(test_data, name):
    golden = dict(np.load(test_data / "golden" / f"{name}.npz"))
    head, features = Head(golden["weight"], golden["bias"]), golden["features"]
    cases = [match for key in golden if (match := re.fullmatch(r"logits_m(\d+)_batch(\d+)", key))]
    assert len(cases) >= 2
    for case in cases:
        adjuster, batch = T3A(head, max_supports=int(case[1])), int(case[2])
        logits = np.concatenate([adjuster.step(features[at : at + batch]) for at in range(0, len(features), batch)])
        np.testing.assert_allclose(logits, golden[case[0]], rtol=0, atol=1e-4, err_msg=case[0])
