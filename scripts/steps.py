"""Runs the long commands of an install side by side, and says on standard error how far each has come."""

import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
LOGS = ROOT / "build" / "logs"
TICK_SECONDS = 15
_BEGAN = time.monotonic()
_INTERRUPTED = threading.Event()
_TAIL_LINES = 25
# What to make of a line of pip, Ninja, Make or structgen. News is shown at once, and a status at the next tick.
_NEWS = {
    r"Downloading \S*?([^/\s]+\.(?:whl|tar\.gz)) \((\d\d+\.\d MB)\)": "downloading {0} ({1})",
    r"^((?:Downloading|Converting) .*\(\d[\d.,]* .B\) to .*)": "{0}",
}
_STATUS = {
    r"^Collecting ([\w.-]+)": "fetching {0}",
    r"^Installing collected packages": "unpacking",
    r"Installing build dependencies": "fetching the build tools",
    r"\[(\d+)/(\d+)\] ": "compiled {0} of {1} files",
    r"\[ *(\d+%)\] ": "compiled {0}",
    r"([^:/]+): +(\d+%)\|": "{0}, {1}",
}


class StepError(Exception):
    """A command failed."""


def interrupt(*_):
    """Handles Ctrl-C. The terminal ends the commands that run, and no step may take that as a cue to try another."""
    _INTERRUPTED.set()
    raise KeyboardInterrupt


class Step:
    def __init__(self, name):
        self.name, self.log = name, LOGS / f"{name}.log"
        self._status = "starting"
        LOGS.mkdir(parents=True, exist_ok=True)
        self.log.write_bytes(b"")

    def say(self, text):
        minutes, seconds = divmod(round(time.monotonic() - _BEGAN), 60)
        sys.stderr.write(f"{minutes}:{seconds:02} {self.name}: {text}\n")
        sys.stderr.flush()

    def pip(self, *arguments):
        return self.python("-m", "pip", "--no-input", "--disable-pip-version-check", *arguments)

    def python(self, *arguments, **variables):
        """Runs this Python in the clone, and gives the lines that it wrote."""
        ended, lines = threading.Event(), []
        threading.Thread(target=self._tick, args=[ended], daemon=True).start()
        environment = os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", **variables}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8", "errors": "replace"}
        try:
            with (
                self.log.open("a", encoding="utf-8") as log,
                subprocess.Popen([sys.executable, *arguments], cwd=ROOT, env=environment, **output) as process,
            ):
                for line in process.stdout:
                    log.write(line)
                    lines.append(line.rstrip("\n"))
                    self._read(line)
        finally:
            ended.set()
        if _INTERRUPTED.is_set():
            raise KeyboardInterrupt
        if process.returncode:
            raise StepError("\n".join(["failed.", *lines[-_TAIL_LINES:], f"The whole log is in {self.log}"]))
        return lines

    def _read(self, line):
        if news := _reading(_NEWS, line):
            self.say(news)
        self._status = _reading(_STATUS, line) or self._status

    def _tick(self, ended):
        while not ended.wait(TICK_SECONDS):
            self.say(self._status)


def _reading(table, line):
    return next((text.format(*found.groups()) for rule, text in table.items() if (found := re.search(rule, line))), "")
