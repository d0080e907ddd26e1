"""One labelled document."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from structgen._internal import exact_json


@dataclass(frozen=True)
class Example:
    """`json` is the text's value, as the schema spells it. A key that it lacks is not labelled, and null means absent.

    A list has all its items, though an item may lack keys too. `place` says where the labels stand, for messages.
    """

    text: str
    json: str
    place: str = ""

    @property
    def value(self) -> Any:
        return exact_json.loads(self.json)
