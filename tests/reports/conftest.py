import pytest
from browsers import DESKTOP, launched


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """The folder that downloads go to. Playwright gives no event for them in a stock Firefox."""
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.slow) for name in ("chromium", "firefox")]
)
def browser(request, downloads):
    """Each browser in turn."""
    yield from launched(request.param, downloads)


@pytest.fixture
def new_page(browser):
    """Opens an empty page on a device, or with None another tab beside the last. A script's error fails."""
    errors = []
    contexts = []

    def on_error(error):
        # Firefox counts it as the page's error when the page's policy refuses a test's own script.
        if "blocked an inline script" not in error.message:
            errors.append(error)

    def on_dialog(dialog):
        if dialog.type != "beforeunload":
            errors.append(dialog)
        dialog.accept()

    def new_page(device=DESKTOP):
        if device is not None:
            contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.on("pageerror", on_error)
        page.on("dialog", on_dialog)
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert errors == []
