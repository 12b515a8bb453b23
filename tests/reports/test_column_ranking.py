"""columns.csv and the reports say which of the user's columns a model relies on."""

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.core.importance import partial_dependence, permutation_importance

pytestmark = pytest.mark.filterwarnings("ignore::kernelpac.notices.KernelpacWarning")


def shops(n=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "shop_id": [f"shop {number}" for number in range(n)],
            "idle": rng.normal(size=n),
            "area": rng.uniform(1000, 2000, n).round(),
            "site": rng.choice(["<mall>", "street", "village"], n),
        }
    )
    sales = 50 * (table["site"] == "<mall>") + 0.04 * table["area"] + rng.normal(size=n)
    return table, sales.to_numpy()


def effect_in(page, name):
    """The figures that the page gives for a column's values."""
    panel = page.split(f"<h3>{name}</h3>")[1].split("</table>")[0]
    cells = [line.split("</td><td>") for line in panel.split('<td class="name">')[1:]]
    return {value: float(rest.split("<")[0].rstrip("%")) for value, rest in cells}


def test_a_linear_function_has_its_known_importances_and_effects():
    rows = np.random.default_rng(0).normal(size=(2000, 4))
    blocks = [np.array([0, 1]), np.array([2]), np.array([3])]

    def predict(rows):
        return rows @ [3, 4, 1, 0]

    assert permutation_importance(predict, rows, blocks) == pytest.approx(2**0.5 * np.array([5, 1, 0]), 0.1)
    means = partial_dependence(predict, rows, blocks[0], np.array([[0, 0], [1, 1]]))
    assert means[1] - means[0] == pytest.approx(7)


def test_a_few_of_many_columns_are_found_from_few_predictions():
    rows = np.random.default_rng(0).normal(size=(200, 1000))
    sizes = []

    def predict(rows):
        sizes.append(len(rows))
        return 4 * rows[:, 731] + rows[:, 5] * rows[:, 999]

    importance = permutation_importance(predict, rows, list(np.arange(1000)[:, None]))
    assert np.flatnonzero(importance).tolist() == [5, 731, 999]
    assert importance.argmax() == 731
    assert sum(sizes) < 30_000


@pytest.mark.parametrize("regressor", ["additive", "kernel"])
def test_regress_ranks_the_users_columns_in_the_targets_units(regressor, tmp_path):
    table, sales = shops()
    draws = 20 if regressor == "additive" else None
    result = kernelpac.regress(table.assign(sales=sales), target="sales", regressor=regressor, draws=draws)
    folder = result.save(tmp_path / "out")
    columns = pd.read_csv(folder / "columns.csv")
    assert list(columns) == ["column", "importance"]
    assert columns["column"].tolist()[:2] == ["site", "area"]
    assert columns["importance"].tolist()[:3] == pytest.approx([33, 16, 0], abs=5)
    page = (folder / "report.html").read_text()
    assert page.count("<h3>site</h3>") == 1
    if regressor == "kernel":
        means = effect_in(page, "site")
        assert means["&lt;mall&gt;"] - means["street"] == pytest.approx(50, abs=3)


def test_train_shows_the_rarer_classs_probability_in_the_users_levels():
    table, sales = shops()
    table["size"] = np.where(sales > 105, "large", "small")
    result = kernelpac.train(table, target="size", no_margin_bound=True)
    assert list(result.tables) == ["mistakes.csv", "columns.csv"]
    assert result.tables["columns.csv"]["column"].tolist()[:2] == ["site", "area"]
    page = result.to_html()
    assert "Probability of “large”" in page
    means = effect_in(page, "site")
    assert means["&lt;mall&gt;"] > 50 > 10 > means["street"]
    areas = [float(value.replace(",", "")) for value in effect_in(page, "area")]
    assert 1000 <= areas[0] < 1100 < 1900 < areas[-1] <= 2000


def test_dates_text_and_units_show_their_effects_in_the_users_words():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-06") + pd.to_timedelta(rng.permutation(400), unit="D")
    words = rng.choice(["urgent", "routine"], 400)
    litres = rng.uniform(1, 5, 400).round(1)
    table = pd.DataFrame(
        {
            "date": days,
            "note": [f"{word} order {rng.integers(10**6)}" for word in words],
            "tank": [f"{value} l" for value in litres],
            "cost": 20 * (days.day_of_week == 6)
            + 15 * (words == "urgent")
            + 5 * litres
            + rng.normal(size=400),
        }
    )
    page = kernelpac.regress(table, target="cost", regressor="kernel").to_html()
    assert effect_in(page, "date")["Sun"] > effect_in(page, "date")["Mon"] + 15
    assert effect_in(page, "note")["urgent"] > effect_in(page, "note")["routine"]
    assert all(value.endswith(" l") for value in effect_in(page, "tank"))


def test_an_array_of_measurements_is_ranked_like_a_frame():
    X = np.random.default_rng(0).normal(size=(100, 3))
    result = kernelpac.train(X, labels=X[:, 2] > 0, no_margin_bound=True)
    assert result.tables["columns.csv"]["column"][0] == "x2"
    assert "<h3>x2</h3>" in result.to_html()
