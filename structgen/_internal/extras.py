"""The command that adds one of structgen's extras, or llama.cpp, to the environment that is running.

It names the packages themselves, so it works however structgen was installed, and compiles nothing again. A command
with structgen's name in it would need the clone or the wheel, or would fetch whatever an index has under that name.
"""

from __future__ import annotations

import re
import shlex
import shutil
import sys
from importlib import util

from structgen.errors import MissingExtraError

# The whole wheel requires these, and the lite one has them as an extra.
_LLAMA_CPP = r"((?:llama[-_]cpp[-_]python|gguf)(?![\w.-])[^;]*?)\s*(?:;.*)?"


def missing_extra(feature: str, extra: str) -> MissingExtraError:
    return MissingExtraError(
        f"{feature} needs structgen's [{extra}] extra. To add it, run:\n  {install_command(extra)}"
    )


def require_llama_cpp() -> None:
    """The lite wheel comes without it. Nothing is imported here, which would take a while."""
    if _has("llama_cpp", "gguf"):
        return
    raise MissingExtraError(
        "A GGUF model needs llama.cpp, and structgen was installed without it. Models in transformers or on a server "
        f"do not. To add it, which takes a C++ compiler and a few minutes, run:\n  {_command(_LLAMA_CPP, '.')}"
    )


def has_learning() -> bool:
    """The lite wheel comes without these too."""
    return _has("scipy", "sklearn")


def require_learning(feature: str) -> None:
    if not has_learning():
        raise missing_extra(feature, "learning")


def llama_cpp_version() -> str:
    """In words, for `--version`."""
    from importlib import metadata

    try:
        return f"llama-cpp-python {metadata.version('llama-cpp-python')}"
    except metadata.PackageNotFoundError:
        return "without llama.cpp"


def install_command(extra: str) -> str:
    """A line for the user's shell."""
    return _command(rf"""(.+?)\s*;\s*extra == ["']{re.escape(extra)}["']""", f".[{extra}]")


def _has(*modules: str) -> bool:
    return all(sys.modules.get(name) or util.find_spec(name) for name in modules)


def _command(wanted: str, in_a_clone: str) -> str:
    """Installs what the pattern `wanted` captures of structgen's requirements."""
    from importlib import metadata  # It is slow to import.

    try:
        installed = metadata.distribution("structgen")
    except metadata.PackageNotFoundError:  # A frozen or vendored copy knows no more than this.
        return f'pip install "{in_a_clone}"'
    packages = [found[1] for requirement in installed.requires or () if (found := re.fullmatch(wanted, requirement))]
    python = "python" if shutil.which("python") == sys.executable else sys.executable
    # The environments that uv makes have no pip.
    if not util.find_spec("pip") and (installed.read_text("INSTALLER") or "").strip() == "uv":
        return _line(["uv", "pip", "install", "--python", sys.executable, *packages])
    return _line([python, "-m", "pip", "install", *packages])


def _line(words: list[str]) -> str:
    if sys.platform == "win32":  # cmd.exe knows no single quotes.
        return " ".join(word if re.fullmatch(r"[\w.:\\-]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)
