"""Runs the code of a page of the manual as a reader would: from top to bottom, in one folder.

| Block | What is done with it |
|---|---|
| `python` | It runs. All that it prints must stand in its lines that start with `# →` |
| `console` | Each `$` command runs in bash. It must succeed, or say `# exits with N`, and print what follows it |
| any with `title="name"` | It is saved as that file |
| `sh` | It installs structgen, which takes minutes. `make check-install` tries those ways |
| `text` | It is no code |

In what is printed, `...` stands for anything. `serve` and `review` go on until the page ends.
"""

import doctest
import io
import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/**/*.md")])
_BLOCK = re.compile(r'^ *```(\w*)(?: title="(.+?)")?\n(.*?)^ *```', re.DOTALL | re.MULTILINE)
# A command goes on over each line break that stands within single quotes.
_COMMAND = re.compile(r"^\$ ((?:[^'\n]|'[^']*')*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


class Block(NamedTuple):
    kind: str
    file: str
    text: str


def blocks(page):
    return [Block(*found) for found in _BLOCK.findall(page.read_text("utf-8"))]


def run_page(page):
    """In the working folder."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    names = {"__name__": "__main__"}
    with ExitStack() as servers:
        for kind, file, text in blocks(page):
            text = text.replace("localhost:8080", f"localhost:{port}")
            if file:
                Path(file).write_text(text, "utf-8")
            elif kind == "python":
                with redirect_stdout(io.StringIO()) as printed:
                    exec(compile(text, str(page), "exec"), names)
                _compare(text, "".join(re.findall(r"^# → (.*\n)", text, re.MULTILINE)), printed.getvalue())
            elif kind == "console":
                assert not _COMMAND.sub("", text), f"this is not only commands and their output:\n{text}"
                for command, shown in _COMMAND.findall(text):
                    _run_command(command, shown, port, servers)
            else:
                assert kind in ("sh", "text"), f"a block of the kind {kind!r} would not be run"


def _run_command(command, shown, port, servers):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"env": os.environ | {"PATH": path, "no_proxy": "localhost"}, "encoding": "utf-8"}
    if flags := {"serve": ["--port", str(port)], "review": ["--no-browser"]}.get(command.split()[1]):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        server = servers.enter_context(subprocess.Popen([*shlex.split(command), *flags], **output, **options))
        servers.callback(server.terminate)
        assert any("http://" in line for line in server.stdout), f"{command} ended before it gave its address"
        return
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, **options)
    status = re.search(r"# exits with (\d+)", command)
    assert done.returncode == (int(status[1]) if status else 0), f"{command}\n{done.stdout}{done.stderr}"
    if shown:
        _compare(command, shown, done.stdout)


def _compare(code, shown, printed):
    is_same = doctest.OutputChecker().check_output(shown.strip(), printed.strip(), doctest.ELLIPSIS)
    assert is_same, f"{code}\nThe page shows:\n{shown}\nIt printed:\n{printed}"
