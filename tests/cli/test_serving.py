"""`predict` inside a service: one record or one upload at a time, from many threads."""

import gc
import io
import json
import re
import shlex
import threading
import urllib.error
import urllib.request
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from werkzeug.serving import make_server

import kernelpac
from kernelpac.blocks import threads
from kernelpac.cli.main import main
from kernelpac.jobs.labelling.asking import ask_all


def customers(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(50, 10, n)),
            "visits": rng.integers(0, 9, n),
            "plan": rng.choice(np.array(["a", "b", "007", None]), n),
            "member": rng.random(n) < 0.5,
            "branch": pd.Categorical(rng.choice([2**60 + 1, 2**60 + 2], n)),
        }
    )
    return table, table["visits"] + 2 * (table["plan"] == "007") + rng.normal(0, 1, n)


def stripes(n, seed, noise):
    rng = np.random.default_rng(seed)
    wave = np.tile(60 * np.sin(np.arange(150) / 6), (150, 1))
    for at in range(n):
        pixels = (
            128 + (wave if at % 2 else wave.T) + noise * np.kron(rng.normal(size=(15, 15)), np.ones((10, 10)))
        )
        yield ("flat", "upright")[at % 2], Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))


@pytest.fixture(scope="module")
def table_model():
    table, amount = customers(700, 0)
    labelled = table.assign(leaves=np.where(amount > 4.5, "yes", "no"))
    return kernelpac.train(labelled, target="leaves", max_error=0.1, coverage=0.9, no_margin_bound=True).model


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A model, and a folder of new photos, of which some are noisy."""
    folder = tmp_path_factory.mktemp("serving") / "new photos"
    folder.mkdir()
    names, images = zip(*stripes(80, 0, 10), strict=True)
    trained = kernelpac.train(
        np.array(images), labels=names, features="gradients", no_margin_bound=True, assume_independent=True
    )
    for at, (name, image) in enumerate([*stripes(18, 1, 10), *stripes(6, 2, 90)]):
        image.save(folder / f"{name}-{at}.jpg")
    return trained.model, folder


def same_answers(a, b):
    pd.testing.assert_frame_equal(*(t.drop(columns="item").reset_index(drop=True) for t in (a, b)), atol=2e-6)


def test_a_record_gets_the_answer_of_its_row(table_model, tmp_path):
    table = customers(12, 5)[0]
    table.loc[1, "age"], table.loc[2, "plan"] = np.nan, None
    table.to_csv(tmp_path / "new.csv", index=False)
    whole = kernelpac.predict(table_model, tmp_path / "new.csv").table
    records = [
        {name: None if pd.isna(value) else value for name, value in reversed(row.items())} | {"tags": ["x"]}
        for row in table.to_dict("records")
    ]
    same_answers(kernelpac.predict(table_model, table).table, whole)
    same_answers(kernelpac.predict(table_model, records).table, whole)
    for at in range(4):
        as_form = {name.upper(): "" if value is None else str(value) for name, value in records[at].items()}
        for one in (records[at], table.iloc[at], as_form | {"MEMBER": records[at]["member"]}):
            same_answers(kernelpac.predict(table_model, one).table, whole[at : at + 1])


def test_bytes_get_the_answer_of_their_file_and_leave_none(photos):
    model, folder = photos
    files = sorted(folder.iterdir())[:3]
    by_path = kernelpac.predict(model, files).table
    same_answers(kernelpac.predict(model, files[0].read_bytes()).table, by_path[:1])
    with files[1].open("rb") as file:
        assert kernelpac.predict(model, file).table["item"].tolist() == [files[1].name]
    result = kernelpac.predict(model, [files[0].read_bytes(), b"junk", io.BytesIO(files[1].read_bytes())])
    same_answers(result.table, by_path[:2])
    assert result.table["item"].tolist() == [0, 2]
    assert "data:image" in result.to_html()
    kept = result.data.images.paths[0].parent
    del result
    gc.collect()
    assert not kept.exists()


def test_other_input_gets_a_short_error(table_model, photos):
    good = customers(1, 1)[0].to_dict("records")[0]
    lacking = {name: value for name, value in good.items() if name != "age"}
    for model, data, words in [
        (table_model, None, "NoneType"),
        (table_model, [], "empty list"),
        (table_model, [31, "a"], "single values"),
        (table_model, b"x" * 70_000, "read as images"),
        (table_model, [good, lacking], "Record 1 lacks 'age'"),
        (table_model, [good, 3], "Item 1"),
        (table_model, good | {"age": [1, 2]}, "several values for 'age'"),
        (table_model, good | {"age": "old"}, "'old' is not one"),
        (photos[0], good, "type dict"),
        (photos[0], b"x" * 70_000, "not an image"),
        (photos[0], "x" * 70_000, "70,000 characters"),
        (photos[0], io.StringIO("x"), "open as text"),
    ]:
        with pytest.raises(ValueError, match=words) as refusal:
            kernelpac.predict(model, data)
        assert len(str(refusal.value)) < 200


@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X, columns=list("pqr"))])
@pytest.mark.parametrize(
    "inner",
    [HistGradientBoostingClassifier(max_iter=5), make_pipeline(SimpleImputer(), LogisticRegression())],
)
def test_gaps_reach_a_model_that_takes_them(inner, form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X[:, 0] > 0
    X[rng.random(X.shape) < 0.1] = np.nan
    model, new = (
        kernelpac.CertifiedClassifier(inner, random_state=0).fit(form(X[:300]), y[:300]),
        form(X[300:]),
    )
    assert kernelpac.predict(model, new).table["prediction"].tolist() == model.predict(new).tolist()
    assert kernelpac.certify(model, new, labels=y[300:]).certificate.bound < 0.3
    strict = kernelpac.CertifiedClassifier(LogisticRegression()).fit(form(np.nan_to_num(X)), y)
    with pytest.raises(ValueError, match=r"[Ff]ill"):
        kernelpac.predict(strict, new)


def test_threads_get_their_own_answers_and_notices(table_model):
    records = customers(12, 2)[0].fillna({"age": 40, "plan": "a"}).to_dict("records")
    records = [record | [{}, {"age": None}, {"plan": "new"}][at % 3] for at, record in enumerate(records)]
    serial = [kernelpac.predict(table_model, record) for record in records]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda record: kernelpac.predict(table_model, record), records))
    assert len({str(result.notices) for result in serial}) == 3
    for a, b in zip(serial, together, strict=True):
        assert a.table.equals(b.table)
        assert str(a.notices) == str(b.notices)


def test_a_library_that_races_leaves_the_filters_as_they_were(table_model, monkeypatch):
    first_in, second_in, first_out = (threading.Event() for _ in range(3))
    answers = type(table_model).answers

    def overlapping(self, X):
        found, is_first = answers(self, X), not first_in.is_set()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            (first_in if is_first else second_in).set()
            assert (second_in if is_first else first_out).wait(60)
        return found

    monkeypatch.setattr(type(table_model), "answers", overlapping)
    before, row = list(warnings.filters), customers(1, 3)[0]
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(kernelpac.predict, table_model, row)
        assert first_in.wait(60)
        second = pool.submit(kernelpac.predict, table_model, row)
        first.result()
        first_out.set()
        second.result()
    assert warnings.filters == before


def test_threads_that_start_together_share_one_blas_limit(monkeypatch):
    monkeypatch.setattr(threads, "_made_limit", cache(lambda: threading.Event().wait(0.05) or object()))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: threads._limit(), range(4)))) == 1


def test_a_lone_unfamiliar_row_is_no_other_source(table_model):
    result = kernelpac.predict(table_model, customers(1, 1)[0].assign(visits=70))
    assert "marked unfamiliar: 1 of 1" in result.summary()
    assert result.alarm is None
    assert "another source" not in result.to_html()


def test_moved_columns_are_named(table_model):
    table = customers(30, 1)[0]
    result = kernelpac.predict(table_model, table.assign(plan="gold"))
    assert "'plan' (30 rows)" in result.alarm
    assert "'plan' (30 rows)" in unescape(result.to_html()).split("For a person")[1]
    assert result.to_dict()["moved_columns"] == {"plan": 30}
    assert "'plan' (1 row)" in kernelpac.predict(table_model, table[:1].assign(plan="gold")).summary()
    familiar = table[~table_model.unfamiliar(table)]
    assert kernelpac.predict(table_model, familiar).to_dict()["moved_columns"] == {}


def commands_of(page):
    return [shlex.split(unescape(line))[1:] for line in re.findall(r"<code>(kernelpac .*?)</code>", page)]


def test_the_page_opens_with_the_rows_for_a_person(table_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, amount = customers(60, 4)
    table.insert(0, "who", [f"c{at}x" for at in range(60)])
    table.to_csv("new.csv", index=False)
    result = kernelpac.predict(table_model, "new.csv", id="who")
    page = result.save("out").joinpath("report.html").read_text(encoding="utf-8")
    first, surest = (set(re.findall(r">(c\d+x)<", part)) for part in page.split("The surest"))
    assert first == set(result.table.loc[~result.table["accepted"], "item"])
    assert first
    assert surest
    assert not first & surest
    assert "<dfn>accepts</dfn>" in page
    assert "<dfn>set</dfn>" in page
    assert "can label the rest by itself" in page
    table.assign(leaves=amount > 4.5).to_csv("new.csv", index=False)
    assert [main([*command, "--quiet"]) for command in commands_of(page)] == [0]


def by_file_name(items):
    """It stands in for the person at the browser."""
    return [str(item).split("-")[0] for item in items]


def test_the_commands_on_a_page_of_photos_work(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, folder = photos
    kernelpac.save(model, "my model.kpac")
    result = kernelpac.predict("my model.kpac", folder)
    page = result.save("out").joinpath("report.html").read_text(encoding="utf-8")
    first, surest = (set(re.findall(r"<b>(\S+\.jpg)</b>", part)) for part in page.split("The surest"))
    assert first == set(result.table.loc[result.table["unfamiliar"], "item"])
    assert first
    assert not first & surest
    for row in result.table[result.table["unfamiliar"]].itertuples():
        assert f"<b>{row.item}</b><br>class: {row.prediction}<br>or else: {row.runner_up}<" in page
    label, train = commands_of(page)
    assert label[2:4] == ["--start-from", "my model.kpac"]

    def without_a_browser(session, save, *_, **__):
        ask_all(session, by_file_name, save)

    monkeypatch.setattr("kernelpac.jobs.label._ask_on_page", without_a_browser)
    assert [main([*command, "--quiet"]) for command in (label, train)] == [0, 0]


def test_a_model_in_memory_is_offered_a_call_that_works(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, folder = photos
    call = re.search(r"<code>kernelpac\.(label.*?)</code>", kernelpac.predict(model, folder).to_html())[1]
    assert "start_from=model" in call
    labelled = eval(unescape(call), {"label": partial(kernelpac.label, ask=by_file_name), "model": model})
    assert len(labelled.table) == 24


def test_a_regressors_page_has_intervals_and_unfamiliar_rows(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"wind": rng.normal(size=400)})
    table["pressure"] = 1013 + table["wind"] + rng.normal(0, 0.3, 400)
    model = kernelpac.regress(table, target="pressure", coverage=0.9, draws=60)
    result = kernelpac.predict(model, pd.DataFrame({"wind": [*np.linspace(-1, 1, 30), 9.0]}))
    page = result.save(tmp_path / "out").joinpath("report.html").read_text(encoding="utf-8")
    first, rest = page.split("The predicted values")
    assert ">row 30" in first
    assert ">row 30" not in rest
    low, high = re.search(r">([\d,.]+) to ([\d,.]+)<", first.split(">row 30")[1]).groups()
    shown = [float(end.replace(",", "")) for end in (low, high)]
    assert shown == pytest.approx(result.table.loc[30, ["lower", "upper"]].tolist(), abs=0.01)


@pytest.mark.parametrize("kind", ["records", "image"])
def test_the_manuals_service_answers(kind, table_model, photos, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    namespace = {"__name__": "service"}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], namespace)
    if kind == "records":
        model, data = table_model, customers(3, 6)[0]
        body, bad, content = data.to_json(orient="records").encode(), b'"new.csv"', "application/json"
    else:
        model, data = photos[0], next(photos[1].iterdir())
        body, bad, content = data.read_bytes(), b"junk", "image/jpeg"
    kernelpac.save(model, tmp_path / "model.kpac")
    server = make_server("127.0.0.1", 0, namespace["create_app"](tmp_path / "model.kpac"), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    url = f"http://127.0.0.1:{server.server_port}/predict"
    try:
        with opener.open(urllib.request.Request(url, body, {"Content-Type": content})) as reply:
            same_answers(pd.DataFrame(json.load(reply)), kernelpac.predict(model, data).table)
        with pytest.raises(urllib.error.HTTPError, match="400") as refusal:
            opener.open(urllib.request.Request(url, bad, {"Content-Type": content}))
        refusal.value.close()
    finally:
        server.shutdown()
        server.server_close()


def test_the_manuals_rule_for_answers_fits_a_model_with_or_without_a_target(table_model, photos):
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    namespace = {}
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[1], namespace)
    with_target = kernelpac.predict(table_model, customers(60, 4)[0]).table
    without = kernelpac.predict(*photos).table
    assert "accepted" not in without
    for table, expected in [(with_target, ~with_target["accepted"]), (without, without["unfamiliar"])]:
        answers = json.loads(table.to_json(orient="records"))
        assert list(map(namespace["needs_a_person"], answers)) == expected.tolist()
        assert expected.any()
