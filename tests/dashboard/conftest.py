from contextlib import contextmanager

import pytest

from benchmarks import browser
from tests.support import Background, free_port, require


@pytest.fixture(scope="module")
def chromium():
    require(browser.CHROMIUM, "Chromium is not installed")
    with browser.chromium() as running:
        yield running


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    """Runs ``borewise dashboard`` on a folder. The process has its ``address``."""

    @contextmanager
    def serving(folder, **options):
        port, home = free_port(), tmp_path_factory.mktemp("server")
        arguments = ("dashboard", "--dir", folder, "--port", port)
        with Background(arguments, home / "log", cwd=home, **options) as server:
            try:
                server.says("The dashboard is at")
                server.address = f"http://127.0.0.1:{port}"
                browser.wait_until_serving(server.address)
                yield server
            finally:
                server.terminate()
        assert "Traceback" not in server.output, server.output

    return serving


@pytest.fixture
def page(chromium):
    """Fails the test on an exception shown, a script error, or a request to any other host."""
    page, faults = browser.new_page(chromium), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    local = ("http://127.0.0.1:", "blob:", "data:", "file:")
    page.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
    yield page
    faults += page.get_by_test_id("stException").all_inner_texts()
    page.close()
    assert not faults
