"""Keeps what was learned in the cache folder, so that a second run or another process starts at once.

What the model made of each example is kept too, so that a few new examples cost only their own reading.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from structgen._internal.cache_folder import locked, root
from structgen._internal.files import replacing
from structgen.errors import StructgenError
from structgen.extraction.learning.learned import Learned
from structgen.extraction.values import Leaf, RecordDraft, Tree

_KEPT = {".learned": 16, ".lock": 64, ".draft": 5000}


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


@contextmanager
def claimed(name: str) -> Iterator[Learned | None]:
    """What is kept under `name`. No other process learns the same meanwhile. The cache need not be writable."""
    path, learned = _path(name, ".learned"), None
    with ExitStack() as stack:
        with suppress(OSError, StructgenError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # The examples may be confidential.
            stack.enter_context(locked(path))
            learned = Learned.load(path)
            path.touch()
        yield learned


def keep(name: str, learned: Learned) -> None:
    with suppress(OSError, StructgenError):
        learned.save(path := _path(name, ".learned"))
        for suffix, count in _KEPT.items():
            for old in sorted(path.parent.glob(f"*{suffix}"), key=lambda it: -it.stat().st_mtime)[count:]:
                old.unlink()


def keep_draft(name: str, draft: RecordDraft) -> None:
    values, missed = ([[keys, _plain(tree)] for keys, tree in part.items()] for part in (draft.values, draft.missed))
    with suppress(OSError), replacing(_path(name, ".draft")) as file:
        file.write(json.dumps([values, missed, draft.is_other_kind, draft.is_long]).encode())


def kept_draft(name: str) -> RecordDraft | None:
    try:
        *parts, is_other_kind, is_long = json.loads(_path(name, ".draft").read_bytes())
        values, missed = ({tuple(keys): _tree(tree) for keys, tree in part} for part in parts)
        return RecordDraft(values, missed, is_other_kind, is_long)
    except (OSError, ValueError, TypeError, LookupError):
        return None


def _path(name: str, suffix: str) -> Path:
    return root() / "learned" / f"{name}{suffix}"


def _plain(tree: Tree | list[Leaf]) -> Any:
    if isinstance(tree, Leaf):
        return {"leaf": [tree.json, tree.confidence, tree.span, tree.most, _plain(tree.others)]}
    return {"object": {key: _plain(it) for key, it in tree.items()}} if isinstance(tree, dict) else [*map(_plain, tree)]


def _tree(data: Any) -> Any:
    match data:
        case {"leaf": [text, confidence, span, most, others]}:
            return Leaf(text, confidence, span and tuple(span), others=_tree(others), most=most)
        case {"object": members}:
            return {key: _tree(it) for key, it in members.items()}
    return [*map(_tree, data)]
