"""The conversation that comes before each text. Most of it is the same for all of them, so the cache holds it."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from structgen.chat.messages import Message
from structgen.constraints.grammar import Grammar
from structgen.errors import Option, OptionError
from structgen.extraction.outline import outline

Shot: TypeAlias = tuple[str, str]  # an example's text, and its value as JSON

SHORT = 300  # characters. Examples in the prompt help with a sentence, and only slow the reading of a document.

_TASK = (
    "Extract the fields from the text as JSON. Copy each value from the text. "
    "Use null for a field that the text does not give."
)
# These teach the form of the task: short copies, and null for what is missing. Each is an outline, a text and its
# fields' values. Few start with null, since every field is asked for as the first and would then be null too often.
_BUILTIN_EXAMPLES: list[tuple[str, str, tuple[Any, ...]]] = [
    (
        'Expense\n- payee\n- amount (number)\n- date (date)\n- kind (one of "office", "travel")\n- people (list)',
        "On 4 May 2021 I paid Norline 86.50 for the ferry, for Ines and Karl.",
        ("Norline", "86.50", "4 May 2021", "travel", ["Ines", "Karl"]),
    ),
    (
        "Application\n- applicant\n- salary\n- job_title\n- start_date\n- website",
        "Dear Ms Weber,\n\nI saw your advert and would like to apply as a welder. I have worked in shipyards for years "
        "and hold all the usual papers. I could start next Monday.\n\nYours,\nOmar Haddad",
        ("Omar Haddad", None, "welder", "next Monday", None),
    ),
    (
        "Parcel\n- carrier\n- sender\n- recipient\n- weight\n- tracking_number\n- destination",
        "Ship the 3 kg box to Maria Lopez in Porto with DHL",
        ("DHL", None, "Maria Lopez", "3 kg", None, "Porto"),
    ),
    (
        "SupportTicket\n- browser\n- device_type\n- error_code\n- product_name",
        "Since the update, Ledger Pro crashes on my laptop.",
        (None, "laptop", None, "Ledger Pro"),
    ),
    (
        "Order\n- color\n- brand\n- item\n- quantity\n- size\n- unit",
        "Please send two boxes of blue gloves",
        ("blue", None, "gloves", "two", None, "boxes"),
    ),
]
# Questions read a value's words and convert them afterwards. A model on a server must write the converted value itself.
_CONVERTED = {"86.50": 86.5, "4 May 2021": "2021-05-04"}
# For a schema with several lists of names, this shows how to give each name to its list.
_MENTIONS = (
    "Entities\n- city (list)\n- company (list)\n- film (list)\n- metal (list)\n- person (list)",
    "Last May, Ana Ruiz and Chen of Norline shot Tides of the North in Porto, with a copper boat from the Hull Boat "
    "Company (HBC).",
    '{"Ana Ruiz": "person", "Chen": "person", "Norline": "company", "Tides of the North": "film", "Porto": "city", '
    '"copper": "metal", "Hull Boat Company": "company", "HBC": "company"}',
)
_MENTIONS_TASK = (
    "List everything in the text that belongs to one of the fields, in the order of the text. Copy each name whole."
)


class ExtractionPrompt:
    """The schema's outline and the instructions are said once, before the first text that they apply to."""

    def __init__(self, grammar: Grammar, instructions: str | None, *, converts: bool = False) -> None:
        if not isinstance(instructions, str | None):
            raise OptionError(Option("instructions"), f" must be a string, not {type(instructions).__name__}")
        self.has_builtin_examples, self._converts = True, converts
        self._brief = "\n".join(filter(None, [outline(grammar.schema), instructions]))
        self._examples: Sequence[Shot] = ()
        self.is_plain = not instructions

    def showing(self, examples: Sequence[Shot]) -> ExtractionPrompt:
        """This prompt with some of the user's examples before the text."""
        prompt = copy.copy(self)
        prompt._examples = examples
        return prompt

    def about(self, text: str, *, is_bare: bool = False) -> list[Message]:
        """A bare prompt has none of the built-in examples."""
        messages = [{"role": "system", "content": _TASK}]
        for brief, source, values in _BUILTIN_EXAMPLES if self.has_builtin_examples and not is_bare else ():
            keys = [line.split()[1] for line in brief.splitlines()[1:]]
            shown = [_CONVERTED.get(it, it) if self._converts and isinstance(it, str) else it for it in values]
            messages += _exchange(brief, source, json.dumps(dict(zip(keys, shown, strict=True))))
        for index, (source, answer) in enumerate([*self._examples, (text, "")]):
            messages += _exchange("" if index else self._brief, source, answer)
        return messages[:-1]

    def about_names(self, text: str) -> list[Message]:
        """The conversation in which the model pairs each name in `text` with the key of its list."""
        messages = [{"role": "system", "content": _MENTIONS_TASK}, *_exchange(*_MENTIONS)]
        for index, (source, answer) in enumerate([*self._examples, (text, "{}")]):
            pairs = sorted(_listed_names(json.loads(answer)), key=lambda pair: source.find(pair[0]))
            messages += _exchange("" if index else self._brief, source, json.dumps(dict(pairs), ensure_ascii=False))
        return messages[:-1]


def _listed_names(value: object) -> Iterator[tuple[str, str]]:
    """Each string in a list, with the key of that list."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield from ((name, key) for name in inner if isinstance(name, str)) if isinstance(inner, list) else ()
        yield from _listed_names(inner)


def _exchange(brief: str, text: str, answer: str) -> list[Message]:
    question = f"{brief}\nText: {text}" if brief else f"Text: {text}"
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
