"""The page of `label` in a real browser, used by a person who errs, hesitates and changes their mind."""

import threading
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from browsers import DESKTOP, PHONE, is_firefox
from PIL import Image
from werkzeug.exceptions import NotFound
from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.serving import make_server

from kernelpac.datasets.request import Request
from kernelpac.jobs.labelling.edits import Move, Name
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.outset import Suggestions
from kernelpac.jobs.labelling.page_state import answers_of
from kernelpac.jobs.labelling.server import application
from kernelpac.jobs.labelling.session import Settings

KINDS = ("top", "left", "low")


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    for turns, kind in enumerate(KINDS):
        (tmp_path / "photos" / kind).mkdir(parents=True)
        for at in range(40):
            image = rng.integers(0, 60, (16, 16), dtype=np.uint8)
            image[2:6] += 180
            Image.fromarray(np.rot90(image, turns)).save(tmp_path / "photos" / kind / f"{at}.png")
    return tmp_path / "photos"


def session_of(photos, **settings):
    return open_session(Request(photos, features="pixels"), Settings(0.2, 0.95, seed=0, **settings))


def with_kinds(session):
    session.act([Name(label, kind) for label, kind in enumerate(KINDS)])
    return session


def truth(session, item):
    return session.data.items[item].split("/")[0]


def answer_until(session, kind):
    while session.kind != kind:
        session.answer(truth(session, session.question))


def answer_some(session, n):
    for _ in range(n):
        session.answer(truth(session, session.question))


def n_answers(session):
    return int(np.sum(answers_of(session) != -1))


@contextmanager
def running(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
    server.server_close()


@pytest.fixture
def open_desk(new_page):
    with ExitStack() as servers:

        def open_desk(session, device=DESKTOP, save=lambda: None):
            root = servers.enter_context(running(application(session, "secret", save, lambda: None)))
            return opened(new_page(device), f"{root}/secret/")

        yield open_desk


def opened(page, address):
    page.goto(address)
    page.wait_for_selector("#desk:visible")
    return page


def settled(page):
    """Wait until all that the page has sent is answered and drawn."""
    page.evaluate("queue.then(() => new Promise((resolve) => setTimeout(resolve)))")
    return page


def typed(page, text):
    page.keyboard.type(text)
    return settled(page)


def clicked(page, selector):
    page.click(selector)
    return settled(page)


def type_name(page, name):
    page.click("#name")
    page.keyboard.press("Control+a")
    page.keyboard.type(name)


def touch(page, selector, times=1):
    """At the place where it is now. Playwright's own tap would scroll, and wait between two."""
    page.wait_for_selector("#review:not([aria-disabled])")
    box = page.locator(selector).bounding_box()
    point = page.mouse.click if is_firefox(page) else page.touchscreen.tap
    for _ in range(times):
        point(box["x"] + 9, box["y"] + 9)
    return settled(page)


def texts(page, selector):
    return [text.split() for text in page.locator(selector).all_inner_texts()]


def test_typing_answers_only_on_enter_and_makes_no_stray_class(open_desk, photos):
    session = with_kinds(session_of(photos))
    page = open_desk(session)
    typed(page, "12 inch")
    assert n_answers(session) == 0
    typed(page, "\n")
    assert session.progress.names == KINDS
    asked = session.question
    typed(page, "\n")
    assert session.progress.names[answers_of(session)[asked]] == "12 inch"

    for keys, label in (("le\n", 1), ("3\n", 2), ("1\n", 0), ("12\n\n", 3), ("TOP\n", 0)):
        asked = session.question
        typed(page, keys)
        assert answers_of(session)[asked] == label
    # Two classes start with this, so Enter takes neither.
    typed(page, "l\n")
    assert (n_answers(session), len(session.progress.names)) == (6, 4)

    page.keyboard.press("Escape")
    assert page.input_value("#review .filter") == ""
    asked = session.question
    page.keyboard.press("Delete")
    settled(page)
    assert answers_of(session)[asked] == -2

    clicked(page, "#to-sort")
    clicked(page, "#merge")
    clicked(page, "#chooser [data-id='1']")
    clicked(page, "#to-review")
    asked = session.question
    typed(page, "3\n")
    assert session.progress.names[answers_of(session)[asked]] == "low"


def test_an_audit_gives_no_guess_away_and_finish_says_what_is_missing(open_desk, photos):
    session = with_kinds(session_of(photos, n_review=10))
    answer_until(session, "audit")
    page = open_desk(session)
    assert not page.locator("#review [aria-current=true], #likeliest button").count()
    sizes = [int(size) for [size] in texts(page, "#review .choices small")]
    assert sum(sizes) == 110
    before = n_answers(session)
    typed(page, "\n")
    assert n_answers(session) == before

    clicked(page, "#to-sort")
    for label in range(3):
        clicked(page, f"#classes [data-id='{label}']")
        assert page.inner_text("#count").startswith(f"{sizes[label]} images.")
        assert not page.locator(f".photo[title='{session.data.items[session.question]}']").count()

    page.click("#save")
    page.wait_for_selector("#finishing:visible")
    assert "is not certified" in page.inner_text("#unfinished")
    assert "10 of its 10" in page.inner_text("#unfinished")
    clicked(page, "#finish-anyway")
    assert "is not certified" in page.inner_text("#finished.notice")


def test_skips_guesses_and_review_answers_can_be_gone_back_to(open_desk, photos):
    session = with_kinds(session_of(photos, n_review=10))
    answer_some(session, 8)
    page = open_desk(session)
    skipped = session.question
    page.dblclick("#review-next", delay=60)
    assert settled(page).inner_text("#claim").endswith(" 1 skipped counts as wrong.")
    clicked(page, "#to-skipped")
    assert session.question == skipped
    typed(page, f"{truth(session, skipped)}\n")
    assert KINDS[answers_of(session)[skipped]] == truth(session, skipped)
    assert page.is_hidden("#to-skipped")

    clicked(page, "#to-sort")
    guessed = page.get_attribute(".photo >> nth=0", "title")
    page.click(".photo >> nth=0")
    clicked(page, "#confirm")
    assert answers_of(session)[list(session.data.items).index(guessed)] == 0
    assert page.inner_text(f".photo[title='{guessed}'] .tag") == "answered"

    answer_until(session, "done")
    page.reload()
    page.wait_for_selector("#claim:has-text('Certified')")
    reviewed = int(session.aside.review[0])
    clicked(page, "#to-sort")
    clicked(page, f"#classes [data-id='{answers_of(session)[reviewed]}']")
    page.click(f".photo[title='{session.data.items[reviewed]}']")
    page.keyboard.type("mother")
    page.keyboard.press("Shift+Enter")
    settled(page)
    assert session.progress.names[answers_of(session)[reviewed]] == "other"


def test_a_claim_that_falls_is_told_with_its_cause(open_desk, photos):
    session = with_kinds(session_of(photos))
    answer_until(session, "done")
    page = clicked(open_desk(session), "#to-sort")
    assert page.inner_text("#claim").startswith("Certified")
    page.click("#select-all")
    page.click("#move")
    typed(page, "low\n")
    assert page.inner_text("#claim").startswith("Not yet certified")
    assert "you overruled" in page.inner_text("#news")
    clicked(page, "#undo")
    assert page.inner_text("#claim").startswith("Certified")
    page.click("#save")
    page.wait_for_selector("#finished.certificate:has-text('With 95% confidence')")


def test_a_slip_is_asked_again_without_the_earlier_answer(open_desk, photos):
    session = with_kinds(session_of(photos))
    answer_some(session, 20)
    slipped = session.question
    session.act([Move([slipped], (KINDS.index(truth(session, slipped)) + 1) % 3)])
    answer_until(session, "again")
    assert session.question == slipped
    page = open_desk(session)
    assert page.inner_text("#review-badge") == "Asked again"
    assert not page.locator("#review [aria-current=true], #likeliest button").count()
    assert page.evaluate("[classOf[state.question], typicalFirst.includes(state.question)]") == [-1, False]
    typed(page, f"{truth(session, slipped)}\n")
    assert KINDS[answers_of(session)[slipped]] == truth(session, slipped)


def test_with_a_model_to_start_from_the_first_question_has_classes_and_a_guess(open_desk, photos):
    items = session_of(photos).data.items
    kinds = [item.split("/")[0] for item in items]
    scores = np.equal.outer(kinds, KINDS).astype(float)
    session = session_of(photos, suggestions=Suggestions(KINDS, items, scores))
    page = open_desk(session)
    asked = session.question
    assert [name for [name] in texts(page, "#review .choices b")[:3]] == list(KINDS)
    assert texts(page, "#review .choices [aria-current=true] b") == [[truth(session, asked)]]
    typed(page, "\n")
    assert KINDS[answers_of(session)[asked]] == truth(session, asked)


def test_the_grid_and_the_name_box_do_what_is_meant(open_desk, photos):
    session = with_kinds(session_of(photos))
    answer_some(session, 8)
    page = clicked(open_desk(session), "#to-sort")
    page.click(".photo >> nth=0")
    for _ in range(4):
        page.keyboard.press("ArrowDown")
    for key, n_selected in (("Right", 3), ("Right", 4), ("Left", 3)):
        page.keyboard.press(f"Shift+Arrow{key}")
        assert page.inner_text("#n-selected") == f"{n_selected} selected"

    type_name(page, "a slip")
    page.keyboard.press("Escape")
    assert (settled(page).input_value("#name"), session.progress.names) == ("top", KINDS)
    page.keyboard.press("Escape")
    assert page.is_hidden("#selection")

    type_name(page, "upper")
    page.click("#classes [data-id='1']", delay=150)
    assert (settled(page).input_value("#name"), session.progress.names[0]) == ("left", "upper")
    type_name(page, "side")
    page.click("#save")
    page.wait_for_selector("#finishing:visible")
    assert session.progress.names[1] == "side"


def test_on_a_phone_with_22_classes_nothing_moves(open_desk, photos):
    session = session_of(photos)
    names = [*(f"some other class {at}" for at in range(19)), *KINDS]
    session.act([Name(label, name) for label, name in enumerate(names)])
    answer_some(session, 8)
    page = open_desk(session, PHONE)
    parts = ("#review-picture", "#review-next", "#likeliest", "#review .choices")
    places = [page.locator(part).bounding_box() for part in parts]
    assert page.locator("#likeliest button").count() == 3
    assert places[-1]["y"] + places[-1]["height"] <= PHONE["viewport"]["height"]
    for selector in ("#likeliest [aria-current=true]", "#review-next", "#likeliest button >> nth=0"):
        touch(page, selector)
        assert [page.locator(part).bounding_box() for part in parts] == places
    assert n_answers(session) == 10
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]

    touch(page, "#review-next", times=2)
    assert " 2 skipped" in settled(page).inner_text("#claim")

    page.fill("#review .filter", "brand new")
    touch(page, "#review .new")
    assert session.progress.names[-1] == "brand new"


def test_a_stale_tab_neither_drops_nor_overwrites_an_answer(open_desk, new_page, photos):
    session = with_kinds(session_of(photos))
    first = open_desk(session)
    second = opened(new_page(None), first.url)
    # As in a window beside the first, which never hears that it has come to the front.
    for page in (first, second):
        page.evaluate("addEventListener('focus', (event) => event.stopImmediatePropagation(), true)")
    asked = session.question
    typed(first, "top\n")
    typed(second, "low\n")
    assert answers_of(session)[asked] == 0
    assert "different answer" in second.inner_text("#warning")
    clicked(second, "#insist")
    assert answers_of(session)[asked] == 2

    asked = session.question
    clicked(first, "#to-sort")
    type_name(first, "upper")
    typed(first, "\n")
    typed(second, "top\n")
    assert answers_of(session)[asked] == 0
    assert session.progress.names == ("upper", "left", "low")


def test_trouble_with_files_is_told(open_desk, photos):
    session = with_kinds(session_of(photos))
    outcomes = iter([OSError("the disk is full"), "labels.csv was edited meanwhile.", None])

    def save():
        outcome = next(outcomes)
        if isinstance(outcome, OSError):
            raise outcome
        return outcome

    gone = session.data.items[session.question]
    (photos / gone).unlink()
    page = open_desk(session, save=save)
    assert gone in page.inner_text("#news")
    asked = session.question
    assert session.data.items[asked] != gone
    typed(page, "top\n")
    assert "not saved: the disk is full" in page.inner_text("#warning")
    assert (session.question, n_answers(session)) == (asked, 0)
    typed(page, "top\n")
    assert page.is_hidden("#warning")
    assert "edited meanwhile" in page.inner_text("#news")


def test_the_page_works_under_a_proxys_prefix(new_page, photos):
    session = with_kinds(session_of(photos))
    proxy = ProxyMiddleware(NotFound(), {})
    with running(proxy) as hub:
        address = f"{hub}/user/me/proxy/8000"
        with running(application(session, "secret", lambda: None, lambda: None, address)) as root:
            target = {"/user/me/proxy/8000/": {"target": f"{root}/", "remove_prefix": True}}
            proxy.targets = ProxyMiddleware(None, target).targets

            page = opened(new_page(), f"{address}/secret/")
            typed(page, "top\n")
            assert n_answers(session) == 1
            assert page.evaluate("element('img', {src: pictureAddress(0)}).decode().then(() => true)")
