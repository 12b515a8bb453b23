"""What the cluster job makes of idle columns, equal rows and turned pictures."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import kernelpac

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_chance_categories_and_a_rounded_total_are_left_out_and_named():
    rng = np.random.default_rng(0)
    kinds = rng.integers(0, 2, 300)
    table = pd.DataFrame(7 * kinds[:, None] + rng.normal(size=(300, 2)), columns=["mass", "span"])
    table["total"] = rng.dirichlet(np.ones(6), 300).sum(axis=1)
    table["plant"] = rng.choice(list("abc"), 300)
    result = kernelpac.cluster(table)
    assert adjusted_rand_score(kinds, result.table["cluster"]) == 1
    notices = " ".join(map(str, result.notices))
    assert "'plant' (left out)" in notices
    assert "'total' (constant" in notices


@pytest.mark.parametrize(("n_columns", "slips"), [(25, 0), (40, 0.002), (110, 0.001)])
def test_seven_common_answers_are_seven_clusters(n_columns, slips):
    rng = np.random.default_rng(0)
    kinds = rng.integers(0, 7, 420)
    answers = rng.integers(0, 2, (7, n_columns))[kinds] ^ (rng.random((420, n_columns)) < slips)
    result = kernelpac.cluster(pd.DataFrame(answers).add_prefix("q"))
    assert adjusted_rand_score(kinds, result.table["cluster"]) == 1
