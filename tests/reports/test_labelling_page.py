"""`kernelpac label` as a person meets it: who gets in, and a real browser with a kill half-way."""

import csv
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import kernelpac
from kernelpac.datasets.request import Request
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.server import application, serve
from kernelpac.jobs.labelling.session import Settings

HOME = {"Origin": "http://localhost"}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    rng = np.random.default_rng(0)
    for turns, kind in enumerate(("top", "left", "<b>low")):
        (folder / kind).mkdir()
        for at in range(25):
            image = rng.integers(0, 60, (16, 16), dtype=np.uint8)
            image[2:6] += 180
            Image.fromarray(np.rot90(image, turns)).save(folder / kind / f"{at}.png")
    return folder


@pytest.fixture
def session(photos):
    return open_session(Request(photos, features="auto"), Settings(max_error=0.2, confidence=0.95, seed=0))


def client_of(session, save=lambda: None):
    return application(session, "secret", save, lambda: None).test_client()


def first_answer(state):
    return {"names": state["names"], "steps": [["name", 0, "a"], ["move", [state["question"]], 0]]}


def test_only_this_users_page_gets_in(session):
    client = client_of(session)
    action = first_answer(client.get("/secret/state").json)
    assert client.get("/secret/picture/0/small").mimetype == "image/jpeg"
    refused = [
        client.get("/guess/state"),
        client.get("/secret/state", headers={"Host": "other.invalid"}),
        client.get("/secret/picture/75/small"),
        client.get("/secret/picture/../labels.csv"),
        client.post("/secret/act", json=action),
        client.post("/secret/act", json=action, headers={"Origin": "http://other.invalid"}),
    ]
    assert all(400 <= response.status_code < 500 for response in refused)
    assert not session.past


def test_a_stale_tab_and_a_full_disk_are_told_and_change_nothing(session):
    def fail():
        raise OSError("the disk is full")

    client = client_of(session)
    action = first_answer(client.get("/secret/state").json)
    state = client_of(session, fail).post("/secret/act", json=action, headers=HOME).json
    assert ("disk is full" in state["refusal"], state["nAnswers"]) == (True, 0)
    assert client.post("/secret/act", json=action, headers=HOME).json["nAnswers"] == 1
    state = client.post("/secret/act", json=action, headers=HOME).json
    assert (state["names"], state["nAnswers"]) == (["a"], 1)
    state = client.post("/secret/undo", json={"version": 0}, headers=HOME).json
    assert ("Another tab" in state["refusal"], state["nAnswers"]) == (True, 1)


def test_a_named_proxy_gets_in_with_the_secret_and_nobody_else_does(session):
    proxy = "https://Hub.invalid:443/user/me/proxy/8000"
    client = application(session, "secret", lambda: None, lambda: None, proxy).test_client()
    action = first_answer(client.get("/secret/state").json)
    hub = {"Host": "hub.invalid", "Origin": "https://hub.invalid"}
    refused = [
        client.post("/guess/act", json=action, headers=hub),
        client.post("/secret/act", json=action, headers=hub | {"Origin": "https://other.invalid"}),
        client.post("/secret/act", json=action, headers=hub | {"Host": "other.invalid"}),
        client_of(session).post("/secret/act", json=action, headers=hub),
    ]
    assert all(400 <= response.status_code < 500 for response in refused)
    assert client.post("/secret/act", json=action, headers=hub).json["nAnswers"] == 1


def test_the_address_that_is_told_is_the_proxys(session, monkeypatch):
    def tell(address):
        raise RuntimeError(address)

    monkeypatch.setenv("KERNELPAC_PROXY", "https://hub.invalid/proxy/{port}/")
    with pytest.raises(RuntimeError, match=r"^https://hub\.invalid/proxy/[1-9]\d+/[\w-]{32}/$"):
        serve(session, lambda: None, tell, port=0, browser=False)
    monkeypatch.setenv("KERNELPAC_PROXY", "/proxy/{port}/")
    with pytest.raises(ValueError, match="not a web address"):
        serve(session, lambda: None, tell, port=0, browser=False)


def test_a_deleted_photo_does_not_cost_the_report(photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")

    def ask(items):
        shutil.rmtree(folder / "top", ignore_errors=True)
        return [items[0].split("/")[0]]

    result = kernelpac.label(folder, ask, budget=8)
    assert "<img" in (result.save(tmp_path / "out") / "report.html").read_text("utf-8")


def test_a_folder_is_labelled_through_the_page_with_a_kill_half_way(new_page, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    labels_file = tmp_path / "kernelpac-label" / "labels.csv"
    options = ["--max-error", "20%", "--no-browser", "--quiet"]
    command = [sys.executable, "-m", "kernelpac", "label", str(folder), *options]
    page = new_page()
    processes = []

    def start():
        processes.append(
            subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        page.goto(re.search(r"http://\S+", processes[-1].stderr.readline())[0])
        page.wait_for_selector("#desk:visible")

    def answer():
        kind, names = page.evaluate("[data.names[state.question].split('/')[0], names]")
        if page.evaluate("state.kind") == "audit":
            assert not page.locator("#review [aria-current=true]").count()
        if kind not in names:
            page.fill("#review .filter", kind)
            page.keyboard.press("Shift+Enter")
        else:
            page.keyboard.type(f"{names.index(kind) + 1}\n")
        page.evaluate("queue")

    try:
        start()
        for _ in range(21):
            answer()
        page.click("#undo")
        page.wait_for_selector("text=20 answered")
        keys = page.evaluate("classes().map((id) => [nameOf(id), keyOf(id)])")
        processes[0].kill()
        processes[0].communicate()
        start()
        assert page.inner_text("#review-place").startswith("20 answered")
        assert page.evaluate("classes().map((id) => [nameOf(id), keyOf(id)])") == keys

        # In a spreadsheet meanwhile, the person corrects a guess.
        lines = labels_file.read_text("utf-8")
        guessed = re.search(r"^(top/\d+\.png),top,model", lines, re.MULTILINE)
        labels_file.write_text(lines.replace(guessed[0], f"{guessed[1]},left,model"), "utf-8")
        answer()
        assert "Your edits of labels.csv are taken in" in page.inner_text("#news")
        while page.evaluate("state.kind") != "done":
            answer()
        page.click("#to-sort")
        page.click("#classes >> text=<b>low")
        page.click("#name")
        page.keyboard.press("Control+a")
        page.keyboard.type("renamed\n")
        page.wait_for_selector("#classes >> text=renamed")
        (folder / "left" / "0.png").unlink()
        page.click("#save")
        assert "With 95% confidence" in processes[1].communicate(timeout=60)[0]
    finally:
        for process in processes:
            process.kill()
    with labels_file.open(encoding="utf-8-sig") as file:
        pairs = {(row["item"].lstrip("'").split("/")[0], row["label"]) for row in csv.DictReader(file)}
    assert pairs == {("top", "top"), ("top", "left"), ("left", "left"), ("<b>low", "renamed")}


def test_a_request_that_fails_gets_a_plain_error_and_logs_no_secret(session, monkeypatch, caplog, capsys):
    def fail(*_, **__):
        raise RuntimeError("no such picture at /secret/")

    monkeypatch.setattr("kernelpac.jobs.labelling.server.item_picture", fail)
    client = client_of(session, fail)
    reply = client.get("/secret/picture/0/small")
    assert (reply.status_code, reply.mimetype) == (500, "text/plain")
    assert "no such picture" in reply.text
    state = client.get("/secret/state").json
    huge = {"names": [], "steps": [["name", 0, "a"], ["move", [10**30], 0]]}
    for action in (first_answer(state), huge, [], {"names": [], "steps": [["move", None, []]]}):
        assert "not saved" in client.post("/secret/act", json=action, headers=HOME).json["refusal"]
    too_deep = client.post("/secret/act", data="[" * 200_000, content_type="application/json", headers=HOME)
    assert too_deep.status_code >= 400
    assert client.get("/secret/state").json == state
    shown = reply.text + too_deep.text + caplog.text + "".join(capsys.readouterr())
    assert "secret" not in shown
    assert "Traceback" not in shown
