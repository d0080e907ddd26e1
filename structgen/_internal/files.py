"""Writes files so that a crash spoils none, and tells files apart."""

from __future__ import annotations

import hashlib
import os
import secrets
import shutil
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str], *, suffix: str | None = None) -> Iterator[BinaryIO]:
    """A new file, which takes the place and the permissions of `path` if the block ends without an error.

    With a `suffix`, its name meanwhile is always the same, so it replaces what a killed process left. Hold a lock then.
    """
    target = Path(os.path.realpath(path))
    temporary = target.parent / (target.name + suffix if suffix else f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("wb" if suffix else "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def sampled_digest(path: Path, samples: int, sample_size: int, salt: bytes = b"") -> str:
    """Tells models apart by samples from all over them. Two tunings share a header, and hashing all takes seconds."""
    size, digest = path.stat().st_size, hashlib.sha256(salt)
    with path.open("rb") as file:
        for sample in range(samples):
            file.seek(size * sample // samples)
            digest.update(file.read(sample_size))
    return digest.hexdigest()


def fingerprint(path: Path) -> str:
    """What a journal, and what was learned, know a model's file by."""
    return f"{path.stat().st_size} {sampled_digest(path, 64, 2**14)}"


def identity(path: str | os.PathLike[str]) -> Hashable:
    """The same for every name of a file: through a link, or in another case where the file system ignores case."""
    try:
        status = os.stat(path)
    except OSError:
        # A file that does not exist yet may turn out to be one with a name that differs only in case.
        return os.path.realpath(path).casefold()
    # Some network drives number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path).casefold()
