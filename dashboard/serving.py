"""The server's process: Streamlit, kept to itself and behind the guards of ``access``."""

import os
import signal
import sys
import threading
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import streamlit as st
from starlette.responses import FileResponse
from starlette.routing import Route
from streamlit import net_util

from dashboard.access import guards
from dashboard.server import password_for

_LONGEST_GOODBYE_S = 5
_PLOTLY = str(files("plotly") / "package_data" / "plotly.min.js")
_KEEP_A_DAY = {"Cache-Control": "private, max-age=86400"}
_SETTINGS = {
    "global.developmentMode": False,
    "browser.gatherUsageStats": False,
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.maxUploadSize": 20,
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "logger.enableRich": False,
    "runner.magicEnabled": False,
    # A full collection after each refresh would cost more than the refresh.
    "runner.postScriptGC": False,
    "client.toolbarMode": "viewer",
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    # A table's own CSV export would hand a spreadsheet notes that look like formulas.
    "client.disableDataExport": True,
    "theme.light.primaryColor": "#0067a5",
    "theme.light.textColor": "#16202a",
    "theme.dark.primaryColor": "#3d9bd6",
    "theme.dark.backgroundColor": "#0e141b",
    "theme.dark.secondaryBackgroundColor": "#1a232e",
}


def serve(folder: Path, port: int, host: str, site_file: Path | None) -> None:
    # Streamlit asks outside hosts for this computer's addresses, at start and whenever a page of
    # another origin connects. It has no setting against that.
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)

    def draw() -> None:
        from dashboard import app  # The port opens before the pages' libraries have loaded.

        app.draw(folder, site_file)

    threading.Thread(target=_end_with_parent, daemon=True).start()
    routes = [Route("/plotly.js", lambda _: FileResponse(_PLOTLY, headers=_KEEP_A_DAY))]
    app = st.App(draw, routes=routes, middleware=guards(host, password_for(host), folder))
    with suppress(KeyboardInterrupt):  # Uvicorn raises Ctrl-C again once it has shut down.
        app.run(config={**_SETTINGS, "server.address": host, "server.port": port})


def _end_with_parent() -> None:
    """The system closes the parent's end of standard input, even after ``kill -9``."""
    os.read(sys.stdin.fileno(), 1)
    signal.raise_signal(signal.SIGTERM)
    threading.Event().wait(_LONGEST_GOODBYE_S)
    os._exit(1)


if __name__ == "__main__":
    _folder, _port, _host, _site_file = sys.argv[1:]
    serve(Path(_folder), int(_port), _host, Path(_site_file) if _site_file else None)
