"""From a token's spelling in a `tokenizer.json`, such as `Ġthe` or `▁the`, to the bytes that it adds to a text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from structgen.errors import UnsupportedError

Step: TypeAlias = dict[str, Any]

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
# Byte-level BPE spells a printable byte as itself, and the others, in order, from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
_TO_LATIN_1 = dict(enumerate(_UNPRINTABLE, 0x100)) | dict.fromkeys(_UNPRINTABLE, 0xFFFD)


def steps_of(stage: Step | None) -> Iterator[Step]:
    """The steps of a normalizer, a pre-tokenizer or a decoder, in order."""
    if stage and stage["type"] != "Sequence":
        yield stage
    for kind in ("normalizers", "pretokenizers", "decoders"):
        for inner in (stage or {}).get(kind, ()):
            yield from steps_of(inner)


def reader_of(description: dict[str, Any]) -> Callable[[str], bytes]:
    """What the tokenizer's decoder does to a token in the middle of a text, where its leading space stays."""
    marking = [step for step in steps_of(description["pre_tokenizer"]) if step["type"] in ("ByteLevel", "Metaspace")]
    if not (steps := list(steps_of(description["decoder"])) or marking):
        raise _unsupported("has no decoder")
    replacements: list[tuple[str, str]] = []
    to_bytes: Callable[[str], bytes] = str.encode
    is_fused = False
    for step in steps:
        match step:
            case {"type": "Replace", "pattern": {"String": old}, "content": new}:
                replacements.append((old, new))
            case {"type": "Metaspace", "replacement": old}:
                replacements.append((old, " "))
            case {"type": "ByteLevel"}:
                to_bytes = _from_byte_level
            case {"type": "ByteFallback"}:
                to_bytes = _from_byte_fallback
            case {"type": "Fuse"}:
                is_fused = True
            case {"type": "Strip"} if is_fused:  # It then strips the whole text, and not each token.
                pass
            case _:
                raise _unsupported(f"has a {step['type']} decoder")

    def read(spelling: str) -> bytes:
        for old, new in replacements:
            spelling = spelling.replace(old, new)
        return to_bytes(spelling)

    return read


def _from_byte_level(spelling: str) -> bytes:
    try:
        return spelling.translate(_TO_LATIN_1).encode("latin-1")
    except UnicodeEncodeError:  # The decoder leaves a token alone if any of its characters stands for no byte.
        return spelling.encode()


def _from_byte_fallback(spelling: str) -> bytes:
    return bytes.fromhex(found[1]) if (found := _BYTE_TOKEN.fullmatch(spelling)) else spelling.encode()


def _unsupported(reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"this tokenizer {reason}, so its tokens do not stand for fixed bytes. Masks need byte-level BPE or "
        "SentencePiece."
    )
