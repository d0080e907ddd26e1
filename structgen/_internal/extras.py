"""The command that adds one of structgen's extras to the environment that is running.

It names the extra's own packages, so it works however structgen was installed, and compiles nothing again. A command
with structgen's name in it would need the clone or the wheel, or would fetch whatever an index has under that name.
"""

from __future__ import annotations

import re
import shlex
import shutil
import sys
from importlib import util

from structgen.errors import MissingExtraError


def missing_extra(feature: str, extra: str) -> MissingExtraError:
    return MissingExtraError(
        f"{feature} needs structgen's [{extra}] extra. To add it, run:\n  {install_command(extra)}"
    )


def install_command(extra: str) -> str:
    """A line for the user's shell."""
    from importlib import metadata  # It is slow to import.

    try:
        installed = metadata.distribution("structgen")
    except metadata.PackageNotFoundError:  # A frozen or vendored copy knows no more than this.
        return f'pip install ".[{extra}]"'
    marked = re.compile(rf"""(.+?)\s*;\s*extra == ["']{re.escape(extra)}["']""")
    packages = [found[1] for requirement in installed.requires or () if (found := marked.fullmatch(requirement))]
    python = "python" if shutil.which("python") == sys.executable else sys.executable
    # The environments that uv makes have no pip.
    if not util.find_spec("pip") and (installed.read_text("INSTALLER") or "").strip() == "uv":
        return _line(["uv", "pip", "install", "--python", sys.executable, *packages])
    return _line([python, "-m", "pip", "install", *packages])


def _line(words: list[str]) -> str:
    if sys.platform == "win32":  # cmd.exe knows no single quotes.
        return " ".join(word if re.fullmatch(r"[\w.:\\-]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)
