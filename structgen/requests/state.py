"""One sequence's state, apart from any model, and its file.

The file is little-endian: `_START`, a JSON `_StateHeader`, the snapshot, and the SHA-256 of all three.
"""

from __future__ import annotations

import hashlib
import json
import os
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import pydantic

from structgen._internal.arguments import check_path
from structgen._internal.files import replacing
from structgen.errors import Place, StateError

VERSION = 1
_MAGIC = b"SGSTATE\n"
_START = struct.Struct("<8sIIQ")  # the magic, the version, the header's size and the snapshot's
_CHECKSUM_SIZE = 32


class _StateHeader(pydantic.BaseModel, strict=True, defer_build=True):
    tokens: tuple[Annotated[int, pydantic.Field(ge=0)], ...]
    model_name: str
    model_digest: str
    snapshot_format: str


@dataclass(frozen=True, kw_only=True)
class State:
    """A model's cache for some `tokens`, as `Model.save_state` gives it and `Model.restore_state` takes it.

    Only the model that `model_name` and `model_digest` describe can restore it. `snapshot` is llama.cpp's own record,
    and `snapshot_format` names the version that wrote it. Under another version or another `flash_attn`, and with
    transformers, the tokens are read again.

    A saved file holds the prompt in readable form. Its checksum detects damage but not forgery, so load only files that
    you trust.
    """

    tokens: tuple[int, ...] = field(repr=False)
    model_name: str
    model_digest: str = field(repr=False)
    snapshot_format: str = field(repr=False)
    snapshot: bytes = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the state to the file at `path`, atomically.

        >>> model.save_state("Is ice cold?").save("ice.state")
        """
        path = check_path("path", path)
        header = json.dumps({name: getattr(self, name) for name in _StateHeader.model_fields}).encode()
        parts = [_START.pack(_MAGIC, VERSION, len(header), len(self.snapshot)), header, self.snapshot]
        try:
            with replacing(path) as file:
                file.writelines([*parts, _checksum(parts)])
        except (OSError, ValueError) as error:
            raise StateError("cannot write ", Place(path), f": {getattr(error, 'strerror', None) or error}") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> State:
        """Reads what `save` wrote at `path`. A file that is truncated or damaged raises `StateError`.

        >>> model.save_state("Is ice cold?").save("ice.state")
        >>> model.restore_state(State.load("ice.state"))
        """
        path = check_path("path", path)
        try:
            header, snapshot = _read(Path(path))
            return cls(**dict(_StateHeader.model_validate_json(header)), snapshot=snapshot)
        except pydantic.ValidationError as error:
            raise StateError(
                "cannot read ", Place(path), f": its header is damaged ({error.errors()[0]['msg']})"
            ) from None
        except (OSError, ValueError) as error:
            raise StateError("cannot read ", Place(path), f": {getattr(error, 'strerror', None) or error}") from None


def _read(path: Path) -> tuple[bytes, bytes]:
    if path.exists() and not path.is_file():
        raise ValueError("it is not a file")
    with path.open("rb") as file:
        start, size = file.read(_START.size), os.fstat(file.fileno()).st_size
        if not _MAGIC.startswith(start[: len(_MAGIC)]):
            raise ValueError("it is not a state that structgen saved")
        if len(start) < _START.size:
            raise ValueError(f"it is truncated after {size} bytes")
        _, version, header_size, snapshot_size = _START.unpack(start)
        if version != VERSION:
            raise ValueError(f"its format version is {version}, and this release of structgen reads {VERSION}")
        if size != (expected := _START.size + header_size + snapshot_size + _CHECKSUM_SIZE):
            fault = "truncated" if size < expected else "damaged"
            raise ValueError(f"it is {fault}: it has {size:,} bytes and should have {expected:,}")
        header, snapshot = file.read(header_size), file.read(snapshot_size)
        if file.read() != _checksum([start, header, snapshot]):
            raise ValueError("it is damaged: its checksum does not match")
    return header, snapshot


def _checksum(parts: list[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()
