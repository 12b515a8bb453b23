"""Equal rows weigh as many in the neighbour graph, without breaking a table of coarse columns apart."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from kernelpac.blocks import Rows
from kernelpac.core.clustering.graph_embedding import neighbor_graph
from kernelpac.estimators.planning import plan_draws


def spectrum_of(rows, count):
    rng = np.random.default_rng(0)
    return neighbor_graph(Rows(rows.astype(float)), rng).spectrum(count, rng)


def answers(n_kinds, n_columns, slips):
    rng = np.random.default_rng(0)
    kinds = rng.integers(0, n_kinds, 350)
    patterns = rng.integers(0, 2, (n_kinds, n_columns))
    return patterns[kinds] ^ (rng.random((350, n_columns)) < slips), kinds


@pytest.mark.parametrize(("n_kinds", "n_columns", "slips"), [(7, 30, 0), (7, 60, 0.001), (12, 40, 0.004)])
def test_each_common_answer_is_a_piece_of_the_graph(n_kinds, n_columns, slips):
    rows, kinds = answers(n_kinds, n_columns, slips)
    spectrum = spectrum_of(rows, n_kinds + 1)
    assert spectrum.counts.sum() == len(rows)
    values = np.append(spectrum.values, 1)
    assert values[n_kinds] > 5 * values[n_kinds - 1]
    embedded = spectrum.extended(spectrum.coordinates(n_kinds), np.random.default_rng(0))(rows.astype(float))
    first_alike = (embedded @ embedded.T > 0.8).argmax(axis=1)
    assert adjusted_rand_score(kinds, first_alike) == 1


@pytest.mark.parametrize(("n_values", "n_columns"), [(2, 3), (4, 2), (5, 3)])
def test_a_full_lattice_holds_together(n_values, n_columns):
    rows = np.random.default_rng(0).integers(0, n_values, (800, n_columns))
    assert spectrum_of(rows, 3).values[1] > 0.01


def test_a_cloud_that_was_copied_over_has_the_graph_of_the_cloud():
    cloud = np.random.default_rng(0).normal(size=(50, 8))
    assert spectrum_of(np.tile(cloud, (10, 1)), 5).values == pytest.approx(spectrum_of(cloud, 5).values)


@pytest.mark.filterwarnings("ignore::kernelpac.notices.DependenceWarning")
def test_a_plan_tells_equal_rows_from_near_copies():
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.tile(rng.normal(size=(100, 8)), (3, 1)))
    equal = plan_draws(rows, None, None)
    near = plan_draws(rows + 1e-3 * rng.normal(size=rows.shape), None, None)
    assert equal.n_draws == 100
    assert near.n_draws <= 100
    assert equal.joins_only_equal_rows
    assert not near.joins_only_equal_rows
