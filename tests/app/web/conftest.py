import shutil
import threading
from contextlib import ExitStack

import pytest

from tomobench.app.web.server import listening

# Chromium must not call home, and may resolve no name at all.
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]


@pytest.fixture
def served():
    """`served(app)` starts a real server, and returns its address."""
    with ExitStack() as stack:

        def start(app):
            server, listener = listening(app, 0)
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{listener.getsockname()[1]}"

        yield start


@pytest.fixture
def new_page():
    """Opens a tab in a real Chromium. A script error in any tab fails the test."""
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        pytest.skip("there is no Chromium on the PATH")
    errors = []
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=QUIET)

        def open_page(url, **options):
            page = browser.new_page(**options)
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(url)
            return page

        yield open_page
        browser.close()
    assert not errors
