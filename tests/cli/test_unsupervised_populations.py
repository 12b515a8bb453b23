"""Which rows and groups the cluster and spectrum jobs speak of, and which rows their choices see."""

import numpy as np
import pandas as pd
import pytest

import kernelpac as kp
from kernelpac.certificates.draws import DrawPlan
from kernelpac.datasets.dataset import Dataset
from kernelpac.estimators.spectra import covariance_fit, kernel_spectrum
from kernelpac.jobs.preparing.pixel_rows import grey_if_colourless
from kernelpac.jobs.preparing.plans import plan_of
from kernelpac.jobs.preparing.standardizing import pilot_scaler, shared_pilot


def visits():
    rows = np.repeat(np.random.default_rng(0).normal(size=(60, 2)), 4, axis=0)
    return pd.DataFrame({"a": rows[:, 0], "b": rows[:, 1], "patient": np.arange(240) // 4})


@pytest.mark.parametrize(
    "command",
    [("cluster", "-k", 2, "--stability"), ("spectrum", "--standardize"), ("spectrum", "--gamma", 1)],
)
def test_commands_count_groups(run, command):
    visits().to_csv("visits.csv", index=False)
    result = run(*command, "visits.csv", "--groups", "patient", "-o", "out", "--json").result
    assert result["n_groups"] == 60
    assert result["certificate"]["n"] < 60
    assert "new group" in result["certificate"]["sentence"]
    if command[0] == "cluster":
        assert result["stability"]["n"] == 12
        assert run("predict", "out/model.kpac", "visits.csv", "--json").result["n_samples"] == 240


def test_first_level_folders_are_groups_if_there_are_no_deeper_ones(run, bars):
    for command in ("cluster", "spectrum"):
        assert run(command, bars, "--group-by-folder", "--json").result["n_groups"] == 2


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("groups", [None, np.arange(300) // 3])
def test_the_shared_pilot_is_never_counted(groups, monkeypatch):
    data = Dataset(source="rows", rows=np.arange(300.0)[:, None], items=range(300), groups=groups)
    rest = data.take(pilot_scaler(data, plan_of(data), 3)[1])
    counted = [rest.items]

    def watch(module, name, counted_in):
        original = getattr(module, name)

        def watched(*args, **kwargs):
            counted.append(counted_in(args))
            return original(*args, **kwargs)

        monkeypatch.setattr(module, name, watched)

    watch(covariance_fit, "covariance_certificate", lambda args: args[1].counted)
    watch(kernel_spectrum, "spectrum_certificate", lambda args: args[2].index)
    kp.RobustCovariance(random_state=3).fit(data.rows, groups=groups)
    kp.KernelSpectrum(1, n_basis=10, random_state=3).fit(data.rows, groups=groups)
    draw = np.arange(300) if groups is None else groups
    pilot = set(draw[shared_pilot(plan_of(data), 3)])
    assert pilot
    assert len(counted) == 3
    assert not any(pilot & set(draw[np.asarray(rows)]) for rows in counted)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_counted_rows_cannot_change_the_columns_or_the_colour():
    rng = np.random.default_rng(0)
    pilot = shared_pilot(DrawPlan(n_rows=90), 0)
    others = ~np.isin(np.arange(90), pilot)
    table = pd.DataFrame({"x": rng.normal(size=90), "order_id": rng.permutation(90) + 500})
    table.loc[others, "order_id"] = 7
    assert kp.spectrum(table, assume_independent=True).to_dict()["set_aside"] == {"order_id": "identifier"}
    # Rows of one order are one draw, and the column is still no feature.
    assert kp.spectrum(table).to_dict()["set_aside"] == {"order_id": "groups"}

    images = np.repeat(rng.integers(0, 255, (90, 8, 8, 1), dtype=np.uint8), 3, axis=3)
    in_colour = []
    for coloured in (np.flatnonzero(others)[0], pilot[0]):
        changed = images.copy()
        changed[coloured, :, :, 0] = 0
        features = kp.ImageFeatures("pixels", size=4, color=True)
        data = Dataset(
            source="images",
            rows=features.transform(changed),
            items=range(90),
            images=changed,
            features=features,
        )
        data = grey_if_colourless(data, 0)
        np.testing.assert_allclose(data.rows, data.features.transform(changed))
        in_colour.append(data.features.color)
    assert in_colour == [False, True]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_table_with_gaps_speaks_of_its_complete_rows():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)) * [3, 1], columns=["a", "b"])
    assert "complete rows" not in str(kp.spectrum(table).certificate)
    large = table["a"].abs() > 6
    table.loc[large, "b"] = np.nan
    result = kp.spectrum(table, standardize=True)
    assert f"about complete rows, {np.sum(~large):,} of 2,000" in result.guarantee
    of_kernel = kp.spectrum(table[:300], kernel="gaussian", k=2)
    assert f"of the complete rows: {large[:300].sum()} of 300 were dropped" in of_kernel.guarantee
    assert result.certificate.energy_interval({"b": 1}) == result.certificate.energy_interval([0, 1])
