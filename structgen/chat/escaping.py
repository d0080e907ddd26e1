"""Keeps users' text from spelling a control token, whatever a template does with it."""

from __future__ import annotations

import re
import secrets
from collections.abc import Collection, Mapping
from typing import Any


class Escaper:
    """Hides each character that could begin a marker behind a run of digits, and brings it back afterwards.

    Digits survive trimming, changes of case and `tojson`. Hiding `<` wherever it stands, and not only whole markers,
    defeats a marker that the template would assemble, by joining two messages or by deleting a word from one.
    """

    def __init__(self, markers: Collection[str]) -> None:
        self._key, self._trusted_key = random_digits(), random_digits()
        self._openers = {marker[0] for marker in markers if marker[0] in "<["}
        others = {f"(?={re.escape(marker)})." for marker in markers if marker[0] not in "<["}
        self._others = re.compile("|".join(others), re.DOTALL) if others else None

    def hide(self, value: Any) -> Any:
        """A copy of a JSON-like value in which no string can spell a marker."""
        if isinstance(value, str):
            return self._encoded(value, self._key)
        if isinstance(value, Mapping):
            return {self.hide(key): self.hide(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide(item) for item in value]
        return value

    def trust(self, text: str) -> str:
        """Markup of our own, in a form that passes through `hide` and that `reveal` turns back into markers."""
        return self._encoded(text, self._trusted_key)

    def reveal(self, text: str) -> str:
        return self._decoded(text, self._trusted_key)

    def restore(self, text: str) -> str:
        return self._decoded(text, self._key)

    def _encoded(self, text: str, key: str) -> str:
        if self._others:
            text = self._others.sub(lambda match: _code(key, match[0]), text)
        for opener in self._openers:  # Markup is full of these, so they must not cost a Python call each.
            text = text.replace(opener, _code(key, opener))
        return text

    def _decoded(self, text: str, key: str) -> str:
        for opener in self._openers:
            text = text.replace(_code(key, opener), opener)
        return re.sub(key + "([0-9]{7})", lambda match: chr(int(match[1])), text) if self._others else text


def random_digits() -> str:
    """A run that no user's text holds."""
    return str(10**24 + secrets.randbelow(10**24))


def _code(key: str, character: str) -> str:
    return f"{key}{ord(character):07}"
