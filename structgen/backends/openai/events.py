"""The events in the body of a reply, whether or not the server has streamed it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

DONE: dict[str, Any] = {"done": True}
_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b":")


def events_of(chunks: Iterable[bytes]) -> Iterator[dict[str, Any] | str]:
    """Each JSON object, or else the text that stands in its place. A reply that is not streamed is one event.

    The body shows which it is, since servers that were written in haste give any content type.
    """
    lines = _lines(chunks)
    first = next((line for line in lines if line.strip()), b"").removeprefix(b"\xef\xbb\xbf")
    if first.startswith(_FIELDS):
        yield from _streamed(chain([first], lines))
    elif first:
        whole = _read(body := b"\n".join([first, *lines]))
        is_reply = isinstance(whole, dict) and (whole.get("choices") or whole.get("error"))
        yield whole if is_reply else body.decode(errors="replace")
        yield DONE


def _streamed(lines: Iterable[bytes]) -> Iterator[dict[str, Any] | str]:
    """Some servers leave out the blank line after an event. One that is unfinished at the end has been cut off."""
    data = b""
    for line in lines:
        if line.startswith(b"data:"):
            data = (data + b"\n" + line[5:]).strip()
            if isinstance(event := DONE if data == b"[DONE]" else _read(data), dict):
                yield event
                data = b""
        elif data and not line:
            yield data.decode(errors="replace")
            data = b""


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """They are cut as bytes, since a text may hold U+2028 unescaped."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line.removesuffix(b"\r") for line in lines)
    if rest:
        yield rest


def _read(data: bytes) -> Any:
    try:
        return json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None
