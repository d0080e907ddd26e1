"""The ready-made grammars and schemas."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from structgen.errors import OptionError

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the two folders inside the package, and a checkout beside it.
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent


def names() -> list[str]:
    """Every name that `load` takes, in alphabetical order."""
    return sorted(_files())


def load(name: str) -> tuple[Literal["gbnf", "schema"], str]:
    """What kind of text `name` is, GBNF or a JSON Schema, and that text."""
    path = _files().get(name) if isinstance(name, str) else None
    if path is None:
        raise OptionError(f"Nothing bundled is called {name!r}. The names are: {', '.join(names())}.")
    return "gbnf" if path.suffix == ".gbnf" else "schema", path.read_text(encoding="utf-8")


def _files() -> dict[str, Path]:
    return {path.stem: path for pattern in ("grammars/*.gbnf", "schemas/*.json") for path in _DATA.glob(pattern)}
