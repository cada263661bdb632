"""The demo's project folder, which never mixes with a site's own."""

import shutil
from pathlib import Path

from tunneling.errors import BorewiseError

MARK = "demo-only"
_MADE = ("archive", "machines", "models", "stops", "workers")


def prepare(folder: Path) -> None:
    if (folder / MARK).exists():
        for name in _MADE:
            shutil.rmtree(folder / name, ignore_errors=True)
        (folder / "site.json").unlink(missing_ok=True)
    elif folder.exists() and any(folder.iterdir()):
        raise BorewiseError(f"{folder} holds more than a demo. Choose a new folder with --dir.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).write_text("Simulated data. `borewise demo` replaces it.\n")
