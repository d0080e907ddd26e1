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
        self._key, self._trusted_key = (str(10**24 + secrets.randbelow(10**24)) for _ in range(2))
        openers = {re.escape(marker[0]) for marker in markers if marker[0] in "<["}
        others = {f"(?={re.escape(marker)})." for marker in markers if marker[0] not in "<["}
        self._risky = re.compile("|".join(openers | others) or "(?!)", re.DOTALL)
        self._hidden, self._trusted = (re.compile(key + "([0-9]{7})") for key in (self._key, self._trusted_key))

    def hide(self, value: Any) -> Any:
        """A copy of a JSON-like value in which no string can spell a marker."""
        if isinstance(value, str):
            return self._risky.sub(lambda match: f"{self._key}{ord(match[0]):07}", value)
        if isinstance(value, Mapping):
            return {self.hide(key): self.hide(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.hide(item) for item in value]
        return value

    def trust(self, text: str) -> str:
        """Markup of our own, in a form that passes through `hide` and that `reveal` turns back into markers."""
        return self._risky.sub(lambda match: f"{self._trusted_key}{ord(match[0]):07}", text)

    def reveal(self, text: str) -> str:
        return self._trusted.sub(lambda match: chr(int(match[1])), text)

    def restore(self, text: str) -> str:
        return self._hidden.sub(lambda match: chr(int(match[1])), text)
