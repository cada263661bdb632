"""Driving the dashboard in Chromium, for the benchmark and the tests."""

import shutil
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from playwright.sync_api import Browser, Locator, Page, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_KEEP_TO_ITSELF = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PATIENCE_S = 90
#: Counts the runs that have ended since the last click, those of a self-refreshing panel too.
_COUNT_RUNS = """
window.runs = 0;
addEventListener("click", () => (window.runs = 0), true);
new MutationObserver((changes) => {
    window.runs += changes.filter((change) => change.oldValue === "running").length;
}).observe(document, {
    subtree: true, attributeFilter: ["data-test-script-state"], attributeOldValue: true,
});"""
_IS_DRAWN = """() => window.runs > 0
    && document.querySelector("[data-test-script-state=notRunning]")
    && !document.querySelector("[data-testid=stSkeleton], [data-stale=true]")
    && [...document.querySelectorAll("[data-testid^=stBidiComponent]")]
        .every((part) => part.shadowRoot || part.querySelector(".main-svg"))"""


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_KEEP_TO_ITSELF)


def wait_until_serving(address: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{address}/_stcore/health"):
            return
        time.sleep(0.2)
    raise TimeoutError(f"Nothing answers at {address}.")


def new_page(browser: Browser, width: int = 1366, height: int = 768) -> Page:
    # The viewer's time zone is nobody's site's, and must change nothing.
    page = browser.new_page(viewport={"width": width, "height": height}, timezone_id="Pacific/Niue")
    page.set_default_timeout(PATIENCE_S * 1000)
    page.add_init_script(_COUNT_RUNS)
    return page


def visit(page: Page, address: str) -> None:
    page.goto(address)
    page.wait_for_function(_IS_DRAWN)


def click(page: Page, control: Locator) -> None:
    """Returns once what the click leads to is drawn."""
    control.click()
    page.wait_for_function(_IS_DRAWN)


def choose(page: Page, option: str) -> None:
    click(page, page.get_by_text(option, exact=True).first)


def turn_to(page: Page, title: str) -> None:
    link = page.get_by_test_id("stTopNavLink").filter(has_text=title).first
    click(page, link)
