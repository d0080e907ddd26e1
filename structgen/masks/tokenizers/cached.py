"""A file's tokens, from the cache folder if they are there. Its tokenizer then waits until a text is to be cut."""

from __future__ import annotations

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import util
from pathlib import Path
from typing import NamedTuple

import structgen
from structgen._internal.files import fingerprint
from structgen.errors import StructgenError
from structgen.masks.tokenizer import Tokenizer
from structgen.masks.tokenizers import stored

logger = logging.getLogger(__name__)

_BLOCK = 1 << 18


class TokenizerFormat(NamedTuple):
    """How a kind of file is read. Its tokens depend on `code`, on `settings`, and on its first `extent` bytes.

    `code` lists libraries and source files. If it is empty, as where they cannot be found, nothing is cached.
    """

    load: Callable[[str], Tokenizer]
    extent: Callable[[Path], int]
    code: list[Path]
    settings: object = None


class CachedTokens(NamedTuple):
    """The part of a `Tokenizer` that a `Vocabulary` needs."""

    pieces: list[bytes]
    end_tokens: list[int]
    special: dict[str, int]
    encode_continuation: Callable[[bytes], list[int]]


def read_tokens(path: str, form: TokenizerFormat) -> Tokenizer | CachedTokens:
    file, source = Path(path), None
    # Loading will say what is wrong with a file that cannot be read.
    with suppress(OSError, ValueError):
        if form.code and file.is_file():
            # The key only samples the file, and a file's times can hide a change. The digest settles it.
            if (kept := stored.load(key := _key(file, form))) and _digest(file, kept.extent) == kept.digest:
                encode = _LazyEncoder(file.resolve(), form, kept.extent, kept.digest)
                return CachedTokens(kept.pieces, kept.end_tokens, kept.special, encode)
            source = (extent := form.extent(file)), _digest(file, extent)
    tokenizer = form.load(path)
    with suppress(OSError):
        if source and _digest(file, source[0]) == source[1]:  # It may have been replaced meanwhile.
            ends = sorted(tokenizer.end_tokens)
            stored.keep(key, stored.StoredVocabulary(tokenizer.pieces, ends, tokenizer.special, *source))
    return tokenizer


def package_folder(name: str) -> Path | None:
    """Where a package is installed. It is not imported, which can take longer than a load from the cache."""
    spec = None
    with suppress(ImportError, ValueError):
        spec = util.find_spec(name)
    return Path(spec.origin).parent if spec and spec.origin else None


class _LazyEncoder:
    """Loads the tokenizer when it is first called. If the file has gone or changed, it gives no tokens."""

    def __init__(self, path: Path, form: TokenizerFormat, extent: int, digest: str) -> None:
        self._path, self._form, self._extent, self._digest = path, form, extent, digest
        self._encode: Callable[[bytes], list[int]] | None = None
        # One for each process, since a fork copies a lock but not the thread that would release it.
        self._locks: dict[int, threading.RLock] = {}

    def __call__(self, data: bytes) -> list[int]:
        if self._encode is None:
            with self._locks.setdefault(os.getpid(), threading.RLock()):
                self._encode = self._encode or self._load()
        return self._encode(data)

    def _load(self) -> Callable[[bytes], list[int]]:
        with suppress(OSError, StructgenError):
            tokenizer = self._form.load(str(self._path))
            if _digest(self._path, self._extent) == self._digest:
                return tokenizer.encode_continuation
        logger.warning("%s has gone or changed, so forced tokens are cut at the longest piece", self._path)
        return lambda _: []


def _key(path: Path, form: TokenizerFormat) -> str:
    # A checkout or a library can change without a new version.
    files = sorted({*form.code, *Path(__file__).parent.glob("*.py")})
    builds = [(str(it), (status := it.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns) for it in files]
    parts = structgen.__version__, builds, form.settings, fingerprint(path)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _digest(path: Path, extent: int) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(extent - file.tell(), _BLOCK)):
            digest.update(block)
    return digest.hexdigest()
