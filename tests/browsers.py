"""The system's own browsers, driven by Playwright, with no way to reach another machine by name."""

import shutil

import pytest

DESKTOP = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

_CHROMIUM_OPTIONS = {
    "args": [
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    ]
}
_FIREFOX_OPTIONS = {
    # A stock Firefox speaks WebDriver BiDi. Playwright's default needs its own patched build.
    "channel": "moz-firefox",
    # Playwright turns off updates and telemetry. These stop the rest of the background traffic.
    "firefox_user_prefs": {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "network.trr.mode": 5,
        "network.captive-portal-service.enabled": False,
        "dom.push.connection.enabled": False,
    },
}


def launched(name, downloads):
    """Yield "chromium" or "firefox", running, or skip the test where it is absent."""
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which(name) or shutil.which(f"{name}-esr")
    if program is None:
        pytest.skip(f"needs {name} on the PATH")
    options = _FIREFOX_OPTIONS if name == "firefox" else _CHROMIUM_OPTIONS
    with playwright.sync_playwright() as driver:
        browser = getattr(driver, name).launch(executable_path=program, downloads_path=downloads, **options)
        yield browser
        browser.close()


def is_firefox(page):
    return page.context.browser.browser_type.name == "firefox"


def tap(page, selector):
    """Playwright's tap does nothing in a stock Firefox, so there it is a click."""
    if is_firefox(page):
        page.click(selector)
    else:
        page.tap(selector)


def drag(page, source, target):
    """A stock Firefox starts no drag from a driven mouse, so there the page gets the events alone."""
    if not is_firefox(page):
        page.drag_and_drop(source, target)
        return
    carried = {"dataTransfer": page.evaluate_handle("new DataTransfer()")}
    page.dispatch_event(source, "dragstart", carried)
    page.dispatch_event(target, "dragover", carried)
    page.dispatch_event(target, "drop", carried)
