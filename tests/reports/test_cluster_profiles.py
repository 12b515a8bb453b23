"""What is said of each cluster of a table: its facts, its rule, and profiles.csv."""

from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.learners.profiles.clusters import profile_clusters
from kernelpac.notices import InputError
from kernelpac.reports.profiles import comparison, profile_in_words

SERVICES = ["backup", "support", "films", "music", "security", "mail"]


def profiled(table, labels, n_clusters=None):
    numbers = set(table.select_dtypes("number"))
    labels = np.asarray(labels, dtype=int)
    return profile_clusters(table, numbers, labels, n_clusters or labels.max() + 1, np.random.default_rng(0))


def customers(n=900):
    """Cluster 0 has no line, which six more columns repeat. Clusters 1 and 2 differ in their months."""
    rng = np.random.default_rng(0)
    labels = np.arange(n) % 3
    table = pd.DataFrame({"line": np.where(labels == 0, "none", rng.choice(["copper", "fibre"], n))})
    for service in SERVICES:
        table[service] = np.where(labels == 0, "no line", rng.choice(["yes", "no"], n))
    table["months"] = rng.integers(1, 25, n) + np.array([12, 0, 30])[labels]
    table["noise"] = rng.normal(size=n)
    return table, labels


def test_columns_that_say_the_same_are_one_fact_beside_all_rows():
    profiles = profiled(*customers())
    (fact,) = profile_in_words(profiles, 0).facts
    assert (fact.name, fact.here, fact.overall) == ("line is “none”", "100%", "33%")
    assert all(service in fact.echoes for service in SERVICES)
    for label in (1, 2):
        names = [fact.name for fact in profile_in_words(profiles, label).facts]
        assert names == ["months, median", "line is “none”"]
    assert not [name for name, _ in comparison(profiles).lines if "no line" in name]


def test_the_columns_that_repeat_a_fact_are_named_once():
    profiles = profiled(*customers())
    facts = [fact for label in range(3) for fact in profile_in_words(profiles, label).facts]
    assert sum("backup" in fact.echoes for fact in facts) == 1


def test_two_clusters_that_share_their_strongest_facts_are_told_apart():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [800, 100, 100])
    table = pd.DataFrame(rng.normal(size=(1000, 6)) + 9 * (labels > 0)[:, None]).add_prefix("x")
    table["married"] = np.where(
        labels == 0, rng.choice(["yes", "no"], 1000), np.where(labels == 1, "yes", "no")
    )
    profiles = profiled(table, labels)
    first, second = (profile_in_words(profiles, label).facts[-1] for label in (1, 2))
    assert first.name == second.name
    assert {first.here, second.here} == {"0%", "100%"}


def test_a_rule_does_as_well_as_it_says():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"mass": rng.normal(4000, 800, 20_000), "sex": rng.choice(["f", "m"], 20_000)})
    labels = ((table["mass"] > 4500) & (table["sex"] == "m")) ^ (rng.random(20_000) < 0.02)
    profiles = profiled(table, labels)
    assert set(profile_in_words(profiles, 1).rule.split(" and ")) == {"mass is over 4500", "sex is “m”"}
    fits = (table["mass"] > 4500) & (table["sex"] == "m")
    description = profiles.clusters[1].description
    assert description.recall == pytest.approx(fits[labels].mean())
    assert description.precision == pytest.approx(labels[fits].mean())


def test_a_cluster_in_two_pieces_gets_two_rules():
    table = pd.DataFrame({"age": np.arange(90)})
    words = profile_in_words(profiled(table, (table["age"] <= 20) | (table["age"] > 60)), 1)
    assert set(words.rule.split("; or ")) == {"age is at most 20", "age is over 60"}
    assert words.fit == "That fits all of its rows, and no others."


def test_random_labels_get_no_fact_and_no_rule():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.normal(size=(4000, 30))).add_prefix("x")
    for profile in profiled(table, rng.integers(4, size=4000)).clusters:
        assert (profile.facts, profile.description) == ([], None)


def test_a_tiny_cluster_is_described_among_many_rows_and_columns():
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(20_000, 40))).add_prefix("x")
    table.loc[:9, "x37"] += 20
    profile = profiled(table, table.index < 10).clusters[1]
    assert profile.facts[0].trait.column == "x37"
    assert (profile.description.recall, profile.description.precision) == (1, 1)


def test_large_numbers_that_lie_close_are_told_apart():
    table = pd.DataFrame({"serial": 10**12 + np.arange(40)})
    assert profile_in_words(profiled(table, table.index > 20), 1).rule == "serial is over 1000000000020"


def test_medians_that_differ_read_differently():
    table = pd.DataFrame({"pressure": [1013, 1013.1, 1013.2, 1013.3, 1013.4, 1013.5]})
    assert comparison(profiled(table, [0, 0, 0, 1, 1, 1])).lines[0][1][1:] == ["1013.1", "1013.4"]
    table = pd.DataFrame({"year": [1998, 1999, 2000, 2003, 2004, 2005]})
    assert comparison(profiled(table, [0, 0, 0, 1, 1, 1])).lines[0][1][1:] == ["1999", "2004"]


def test_gaps_flags_and_columns_of_mostly_zeros_are_told_as_such():
    labels = np.repeat([0, 1], 100)
    position = np.arange(200)
    table = pd.DataFrame(
        {
            "income": np.where((labels == 1) & (position % 10 > 0), np.nan, position % 7),
            "senior": ((labels == 1) & (position % 5 > 1)).astype(int),
            "claims": np.where(labels == 1, np.resize([0, 0, 0, 10, 40], 200), 0),
        }
    )
    facts = [
        (fact.name, fact.here, fact.overall) for fact in profile_in_words(profiled(table, labels), 1).facts
    ]
    assert facts == [
        ("income is missing", "90%", "45%"),
        ("senior is “1”", "60%", "30%"),
        ("claims, mean", "10", "5"),
    ]


def test_an_empty_cluster_has_an_empty_profile():
    profiles = profiled(*customers(), n_clusters=4)
    assert (profiles.clusters[3].facts, profiles.clusters[3].description) == ([], None)
    assert profiles.to_frame()["cluster_3"].isna().all()


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(4)
    kind = np.arange(120) % 2
    table = pd.DataFrame(
        {
            "=spend": rng.normal(50 + 100 * kind, 5),
            "plan": np.where(kind, "=1+1", "<b>\x1b[2J</b>"),
            "visits": rng.normal(20 - 10 * kind, 1),
        }
    )
    table.loc[[3, 4, 9], "visits"] = -999
    return table, kernelpac.cluster(table, k=2, missing="visits=-999")


def test_profiles_csv_has_each_clusters_values_beside_those_of_all_rows(shop, tmp_path):
    table, result = shop
    saved = kernelpac.load_table(result.save(tmp_path / "out") / "profiles.csv")
    assert list(saved) == ["column", "statistic", "level", "all", "cluster_0", "cluster_1"]
    figures = saved.set_index(["column", "statistic"])[["cluster_0", "cluster_1", "all"]].sort_index()
    for name in ("=spend", "visits"):
        values = table[name].replace(-999, np.nan)
        expected = [*values.groupby(result.table["cluster"]).median(), values.median()]
        assert figures.loc[[(name, "median")]].iloc[0].tolist() == pytest.approx(expected)
    assert figures.loc[[("visits", "missing")], "all"].item() == 0.025


def test_the_users_text_stays_text(shop, tmp_path):
    _, result = shop
    written = (result.save(tmp_path / "out") / "profiles.csv").read_text()
    assert "'=spend" in written
    assert "'=1+1" in written
    assert "\x1b" not in result.summary()
    assert "&lt;b&gt; [2J&lt;/b&gt;" in result.to_html()


def test_the_rules_are_the_same_in_the_summary_the_page_and_the_json(shop):
    _, result = shop
    for rule in result.to_dict()["rules"]:
        assert (rule["recall"], rule["precision"]) == (1, 1)
        assert rule["rule"] in result.summary()
        assert rule["rule"] in unescape(result.to_html())


def test_profiles_csv_is_kept_like_any_result(shop, tmp_path):
    _, result = shop
    folder = result.save(tmp_path / "out")
    wide = kernelpac.cluster(np.random.default_rng(0).normal(size=(30, 200)), k=2)
    wide.save(folder, force=True)
    assert not Path(folder, "profiles.csv").exists()
    result.save(folder, force=True)
    Path(folder, "profiles.csv").write_text("mine")
    with pytest.raises(InputError, match=r"profiles\.csv was changed"):
        result.save(folder, force=True)


def test_an_array_of_measurements_is_described_by_its_column_numbers():
    X = np.random.default_rng(5).normal(size=(80, 3))
    X[:50, 2] += 20
    result = kernelpac.cluster(X, k=2)
    assert result.tables["profiles.csv"]["column"][0] == "column 2"
    assert result.to_dict()["rules"][0]["rule"].startswith("column 2 is over")


def test_a_table_without_a_useful_column_has_empty_profiles():
    result = kernelpac.cluster(pd.DataFrame({"a": [1.0] * 20, "b": "x"}), k=2)
    assert result.tables["profiles.csv"].empty
    assert "form one cluster" in result.to_html()


def test_durations_are_told_in_seconds():
    seconds = np.random.default_rng(6).normal(np.repeat([60, 600], 30), 5)
    result = kernelpac.cluster(pd.DataFrame({"call": pd.to_timedelta(seconds, unit="s")}), k=2)
    assert result.to_dict()["rules"][0]["rule"].startswith("call (seconds) is")
