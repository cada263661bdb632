"""What tests of several packages share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from scripts.local_kafka import free_port  # noqa: F401

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
BOREWISE = [sys.executable, "-m", "borewise"]


def require(present, reason):
    """Skip without a real part, except in CI, where that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def borewise(*arguments, fails=False, timeout=300, **options):
    """Run the command as a user would."""
    done = subprocess.run(
        [*BOREWISE, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    return done


class Background(subprocess.Popen):
    """The command, left running."""

    def __init__(self, arguments, log, command=BOREWISE, **options):
        self.log = log
        with log.open("wb") as file:
            super().__init__([*command, *map(str, arguments)], stdout=file, stderr=file, **options)

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def says(self, text, timeout=120):
        wait_for(lambda: text in self.output or self.poll() is not None, repr(text), timeout)
        assert text in self.output, self.output
        return self

    def stop(self):
        self.terminate()
        assert self.wait(60) == 0, self.output
        assert "Traceback" not in self.output


def wait_for(condition, what, timeout=90):
    """The first true value of the condition."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.2)
    return value
