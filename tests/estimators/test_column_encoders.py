"""Each kind of column gets an encoder that keeps its signal, leaks no label and stores nothing rare."""

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac import TableFeatures


def correlation(encoded, y):
    return abs(np.corrcoef(encoded[:, 0], y)[0, 1])


def places(n=1500):
    rng = np.random.default_rng(0)
    at = rng.integers(80, size=n)
    return at, rng.normal(size=80)[at] + 0.5 * rng.normal(size=n)


@pytest.mark.parametrize("spell", [lambda at: [f"shop-{i}" for i in at], lambda at: 1000 + 37 * at])
@pytest.mark.parametrize("as_classes", [False, True])
def test_many_levels_and_numeric_codes_become_a_score(spell, as_classes):
    at, y = places()
    y = y > 0 if as_classes else y
    table = pd.DataFrame({"place": spell(at)})
    model = TableFeatures().fit(table[:1000], y[:1000])
    assert list(model.get_feature_names_out()) == ["place score"]
    assert correlation(model.transform(table[1000:]), y[1000:]) > 0.6
    assert model.transform(pd.DataFrame({"place": spell(np.array([999]))})) == 0


@pytest.mark.parametrize(
    "effect", [lambda age: 0 * age, lambda age: age / 10, lambda age: np.sin(age / 3), lambda age: age == 40]
)
def test_ordinary_whole_numbers_stay_numbers(effect):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"age": rng.integers(18, 80, 3000)})
    model = TableFeatures().fit(table, effect(table["age"]) + 0.1 * rng.normal(size=3000))
    assert not model.uses_labels
    np.testing.assert_array_equal(model.transform(table), TableFeatures().fit_transform(table))


def test_cross_fitting_hides_the_labels_of_a_whole_group():
    rng = np.random.default_rng(2)
    patients = np.repeat(np.arange(600), 5)
    table = pd.DataFrame({"patient": patients, "clinic": [f"c{patient % 100}" for patient in patients]})
    y = rng.normal(size=600)[patients]
    model = TableFeatures(groups="patient")
    assert correlation(model.fit_transform(table, y), y) < 0.12
    assert model.set_aside_ == {"patient": "groups"}
    assert correlation(model.transform(table), y) > 0.25
    assert correlation(TableFeatures(ignore=["patient"]).fit_transform(table, y), y) > 0.25


def test_skewed_amounts_are_on_a_log_scale_unless_the_target_is_in_proportion():
    z = np.random.default_rng(3).normal(size=500)
    amounts = np.exp(1.5 * z)[:, None]
    assert correlation(TableFeatures().fit_transform(amounts), z) > 0.98
    assert correlation(TableFeatures().fit_transform(amounts, 3 * amounts[:, 0]), amounts[:, 0]) > 0.98


def test_units_are_converted():
    grams = np.random.default_rng(4).integers(100, 5000, 200)
    cells = [f"{g}g" if g < 1000 else f"{g / 1000} kg".replace(".", ",") for g in grams]
    model = TableFeatures().fit(pd.DataFrame({"mass": cells}))
    expected = TableFeatures().fit_transform(grams[:, None])
    np.testing.assert_allclose(model.transform(pd.DataFrame({"mass": cells})), expected)
    with pytest.raises(ValueError, match="'3 l' is not one"):
        model.transform(pd.DataFrame({"mass": ["3 l"]}))


@pytest.mark.parametrize(
    "spell",
    [
        lambda days: days,
        lambda days: days.tz_localize("Asia/Tokyo"),
        lambda days: days.strftime("%Y-%m-%dT%H:%M+09:00"),
        lambda days: days.strftime("%d/%m/%Y"),
        lambda days: days.strftime("%m/%d/%y"),
        lambda days: days.strftime("%d %b %Y"),
        lambda days: days.strftime("%Y%m%d").astype(int),
        lambda days: (days - pd.Timestamp("1899-12-30")).days,
        lambda days: (days - pd.Timestamp("1970-01-01")).total_seconds(),
    ],
)
def test_a_date_gives_its_weekday_and_never_its_position(spell):
    days = pd.date_range("2023-01-01", periods=300)
    table = pd.DataFrame({"date": spell(days)})
    model = TableFeatures().fit(table, 3.0 * (days.day_of_week >= 5) + np.arange(300) / 100)
    expected = np.eye(7)[days.day_of_week]
    np.testing.assert_array_equal(model.transform(table), expected)
    # Alone, 02/01/2023 must still be read as in training.
    np.testing.assert_array_equal(model.transform(table[1:2]), expected[1:2])


def test_hours_and_seasons_are_found():
    rng = np.random.default_rng(5)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(3 * 365 * 24, size=1000), unit="h")
    y = 1.0 * (times.hour > 17) + (times.month == 12) + 0.3 * rng.normal(size=1000)
    (column,) = TableFeatures().fit(pd.DataFrame({"when": times}), y).columns_
    assert column.cycles == ("hour", "season")


def test_a_trend_is_no_season():
    table = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=800), "x": np.arange(800) % 3})
    assert TableFeatures().fit(table, np.arange(800.0)).set_aside_ == {"when": "date"}


def test_text_is_used_but_no_identifier_and_nothing_rare_is_saved(tmp_path):
    rng = np.random.default_rng(6)
    y = rng.integers(3, size=600)
    table = pd.DataFrame(
        {
            "note": [f"paid {['rent', 'food', 'fuel'][kind]} ref {row}" for row, kind in enumerate(y)],
            "customer": [f"Client number {row}" for row in range(600)],
            "town": [f"t{row % 50}" for row in range(600)],
            "date": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(7 * rng.integers(50, size=600) + y, unit="D"),
        }
    )
    table.loc[:3, "note"] += " zebedee"
    table.loc[:3, "town"] = "Smallville"
    model = TableFeatures().fit(table, y)
    assert model.set_aside_ == {"customer": "identifier"}
    kernelpac.save(model, tmp_path / "model.kpac")
    loaded = kernelpac.load(tmp_path / "model.kpac")
    note, town, _ = loaded.columns_
    assert note.words == ("food", "fuel", "paid", "ref", "rent")
    assert set(town.levels) == {f"t{number}" for number in range(50)}
    np.testing.assert_array_equal(loaded.transform(table), model.transform(table))
    assert not TableFeatures().fit(table).uses_labels


@pytest.mark.parametrize("gap", [" ", "", "n/a"])
def test_a_frames_readings_with_gaps_as_text_are_numbers(gap):
    readings = np.random.default_rng(0).uniform(10, 99, 100).round(2)
    frame = pd.DataFrame({"crp": readings.astype(str), "other": [1, 2] * 50, "ill": readings > 50})
    frame.loc[[7, 9], "crp"] = gap
    result = kernelpac.train(frame, target="ill", no_margin_bound=True)
    assert (kernelpac.predict(result, frame).table["prediction"] == frame["ill"]).mean() > 0.9


def test_blank_cells_leave_a_column_of_numbers_numbers():
    frame = pd.DataFrame({"charges": [*map(str, np.linspace(1, 9, 30)), " "]})
    assert TableFeatures().fit(frame).get_feature_names_out()[0] == "charges"


def test_stray_words_among_a_frames_readings_are_refused():
    readings = [str(value) for value in np.linspace(10, 99, 100).round(1)]
    readings[7] = "<10"
    with pytest.raises(ValueError, match=r"row 7 has '<10' in column 'crp', which otherwise holds numbers"):
        kernelpac.train(pd.DataFrame({"crp": readings, "ill": [0, 1] * 50}), target="ill")
