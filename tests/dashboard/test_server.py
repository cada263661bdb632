"""Who can reach the dashboard, and whom it reaches."""

import http.client
import os
import signal
import socket
from contextlib import closing

import psutil
import pytest
from playwright.sync_api import expect

from dashboard.server import PASSWORD_VARIABLE
from tests.support import borewise, free_port, wait_for

PASSWORD = "隧道 and a long word"
#: Loaded by each Python that the command starts. It notes any address but loopback, and stops the
#: call before it is made.
WATCHMAN = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto", "socket.getaddrinfo"):
        address = arguments if event == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple):
            with open(os.path.join(os.path.dirname(__file__), "seen"), "a") as seen:
                print(address[0], file=seen)
            if address[0] != "127.0.0.1":
                raise PermissionError(address)

sys.addaudithook(watch)
"""


@pytest.fixture
def watched(tmp_path):
    """An environment, and a function that returns the hosts named in it so far."""
    (tmp_path / "sitecustomize.py").write_text(WATCHMAN)
    (tmp_path / "seen").touch()
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), PASSWORD_VARIABLE: ""}
    return environment, lambda: set((tmp_path / "seen").read_text().split())


def ask(server, path, method="GET", body=None, **headers):
    with closing(http.client.HTTPConnection(server.address.removeprefix("http://"))) as connection:
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        return connection.getresponse().status


def open_stream(server, **headers):
    key = {"Sec_WebSocket_Key": "AAAAAAAAAAAAAAAAAAAAAA==", "Sec_WebSocket_Version": "13"}
    return ask(
        server, "/_stcore/stream", Connection="Upgrade", Upgrade="websocket", **key, **headers
    )


def test_by_default_it_keeps_to_loopback_and_ends_with_its_parent(serving, watched, tmp_path):
    environment, hosts = watched
    with serving(tmp_path / "project", env=environment) as server:
        (child,) = psutil.Process(server.pid).children()
        listening = [each.laddr.ip for each in child.net_connections() if each.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        assert open_stream(server) == 101
        # A page of another origin is what makes Streamlit look up its own addresses.
        assert open_stream(server, Origin="http://other.invalid") == 403
        assert ask(server, "/", Host="other.invalid") == 403
        assert open_stream(server, Host="other.invalid", Origin="http://other.invalid") == 403
        assert hosts() == {"127.0.0.1"}
        server.kill()
        wait_for(lambda: not child.is_running() or child.status() == "zombie", "the server to end")


def test_ctrl_c_ends_it_without_a_traceback(serving, tmp_path):
    with serving(tmp_path / "project") as server:
        # A terminal sends it to the server's own process too.
        (child,) = psutil.Process(server.pid).children()
        child.send_signal(signal.SIGINT)
        assert server.wait(30) == 0
        assert "Traceback" not in server.output


@pytest.mark.parametrize(("password", "cause"), [("", "needs a password"), ("abc", "8 characters")])
def test_beyond_loopback_it_needs_a_password(watched, password, cause):
    environment, hosts = watched
    environment[PASSWORD_VARIABLE] = password
    done = borewise(
        "dashboard", "--host", "0.0.0.0", "--port", free_port(), fails=True, env=environment
    )
    assert cause in done.stderr and PASSWORD_VARIABLE in done.stderr
    assert hosts() == set()


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = borewise("dashboard", "--port", taken.getsockname()[1], fails=True)
    assert "Choose another --port" in done.stderr


def test_with_a_password_nothing_is_shown_or_downloadable_before_sign_in(serving, demo, page):
    with serving(demo, env={**os.environ, PASSWORD_VARIABLE: PASSWORD}) as server:
        page.goto(f"{server.address}/reports?machine=shield")
        for password, text in (("wrong", "Wrong password"), (PASSWORD, "Download Excel")):
            page.get_by_label("Password").fill(password)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_text(text)).to_be_visible(timeout=60_000)
        with page.expect_download() as download:
            page.get_by_text("Download Excel").click()
        assert download.value.suggested_filename.startswith("shield-shift-")
        page.goto("about:blank")

        (session,) = (
            each for each in page.context.cookies() if each["name"].startswith("borewise")
        )
        cookie = f"{session['name']}={session['value']}"
        assert open_stream(server, Cookie=cookie) == 101
        assert open_stream(server) == open_stream(server, Cookie=cookie[:-8]) == 403
        file = download.value.url.removeprefix(server.address)
        assert file.startswith("/media/")
        for path in ("/", file, "/_stcore/metrics", "/_stcore/host-config", "/favicon.png"):
            assert ask(server, path) == 401
        assert ask(server, "/_stcore/upload_file/a/b", "PUT", b"") == 401
        assert ask(server, "/", "POST", b"password=" + b"a" * 5000) == 413
        assert [ask(server, "/", "POST", b"password=\xff") for _ in range(11)][-2:] == [429, 429]
        assert PASSWORD not in server.output
