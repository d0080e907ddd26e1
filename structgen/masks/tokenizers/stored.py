"""What a `Vocabulary` needs of a model's file, kept in the cache folder. Whatever goes wrong here costs only time."""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from structgen._internal.cache_folder import root
from structgen._internal.files import replacing

MOST_KEPT = 16

_START = b"structgen vocabulary 1\n"
# UTF-8 has neither byte. One split is the fastest way to make all pieces.
_SEPARATOR = b"\xc0\xc1"
# A folder can be out of reach, and a user can have no home.
_NO_ACCESS = (OSError, RuntimeError)


class StoredVocabulary(NamedTuple):
    """The tokens of any file whose first `extent` bytes have the SHA-256 `digest`."""

    pieces: list[bytes]
    end_tokens: list[int]
    special: dict[str, int]
    extent: int
    digest: str


def load(key: str) -> StoredVocabulary | None:
    with suppress(*_NO_ACCESS, ValueError, TypeError):
        start, checksum, body = (path := _folder() / key).read_bytes().split(b"\n", 2)
        if start + b"\n" == _START and checksum == _checksum(key, body):
            with suppress(OSError):
                path.touch()
            fields, pieces = body.split(b"\n", 1)
            return StoredVocabulary(pieces.split(_SEPARATOR), **json.loads(fields))
    return None


def keep(key: str, vocabulary: StoredVocabulary) -> None:
    """Also drops the files that were used longest ago."""
    fields = vocabulary._asdict()
    pieces = _SEPARATOR.join(fields.pop("pieces"))
    if pieces.count(_SEPARATOR) != len(vocabulary.pieces) - 1:
        return
    body = b"%b\n%b" % (json.dumps(fields).encode(), pieces)
    with suppress(*_NO_ACCESS):
        (folder := _folder()).mkdir(parents=True, exist_ok=True)
        with replacing(folder / key) as file:
            file.write(b"%b%b\n%b" % (_START, _checksum(key, body), body))
        for old in sorted(folder.iterdir(), key=lambda path: -path.lstat().st_mtime_ns)[MOST_KEPT:]:
            with suppress(OSError):
                old.unlink()


def _folder() -> Path:
    return root() / "vocabularies"


def _checksum(key: str, body: bytes) -> bytes:
    """It covers the key, so that a file cannot stand in for another."""
    checksum = hashlib.sha256(key.encode())
    checksum.update(body)
    return checksum.hexdigest().encode()
