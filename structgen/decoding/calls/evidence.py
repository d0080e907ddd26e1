"""What a conversation says: whether it states a value of a call, and what else the model may have meant."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal

import regex

from structgen.chat.calls.history import Exchange, read_history
from structgen.chat.calls.notations import dumps
from structgen.chat.messages import Message
from structgen.decoding.calls.sources import SourceText, figures_of, words_of
from structgen.decoding.calls.values import Value

Shape = Literal["id", "number", "date", "other"]

_SURE = 0.9  # A model that knows or works out a value is seldom less sure of it, and one that makes it up mostly is.
_MOST_NEAR = 3
_ID_WORDS = frozenset(["id", "ids", "uuid", "account", "iban", "email", "phone", "sku"])
_EMAIL = regex.compile(r"[\w.+-]{1,64}@[\w.-]{1,255}")
_DATE = regex.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")
_PLACEHOLDER = regex.compile(r"(?i)example\.|12345")
_NEGATION = regex.compile(r"(?i)\b(?:not|no|never|except|without)\b|n['’]t\b")
_CAPITAL = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")
_UNITS = {unit: timedelta(**{unit: 1}) for unit in ("milliseconds", "seconds", "minutes", "hours", "days")}


class CallEvidence:
    """Any message, earlier call or result may be a value's source, but only the user's last can ask for one more."""

    def __init__(self, messages: list[Message]) -> None:
        texts: list[str] = []
        for item in read_history(messages):
            if isinstance(item, Exchange):
                texts += [*(dumps(call.arguments) for call in item.calls), *item.results.values()]
            else:
                texts.append(item["content"])
        request = next((it["content"] for it in reversed(messages) if it["role"] == "user"), "")
        system = messages[0]["content"] if messages[0]["role"] == "system" else ""
        self._all = SourceText("\n\n".join(texts), system)
        # A negation may name a value only to rule it out.
        self._request = SourceText("" if _NEGATION.search(request) else request, system)

    def adds(self, new: Sequence[Value], old: Sequence[Value]) -> bool:
        """Whether there are `new` values, all of which the request asks for and none of the `old` ones holds."""
        held = [{*words_of(str(value.data))} for value in old if not isinstance(value.data, bool)]
        is_held = (any({*words_of(str(value.data))} <= words for words in held) for value in new)
        return bool(new) and not any(is_held) and all(map(self._asks_for, new))

    def is_meant(self, value: Value) -> bool:
        """A stated number could be for any argument, so a word of its key must be stated too."""
        return isinstance(value.data, str) or any(map(self._request.has_word, _key_words(value)))

    def choices(self, value: Value, schema: Mapping[str, Any]) -> list[str]:
        """For a member of an enum that the request does not ask for, the other members that it does."""
        if not isinstance(value.data, str) or self._asks_for(value):
            return []
        members = next((enum for enum in _found("enum", schema) if isinstance(enum, list) and value.data in enum), [])
        asked = (it for it in members if isinstance(it, str) and self._asks_for(replace(value, data=it)))
        return [it for it in asked if dumps(it) == f'"{it}"'][:_MOST_NEAR]

    def unstated(self, values: Sequence[Value], schema: Mapping[str, Any]) -> list[Value]:
        """The strings and numbers that come neither from the conversation nor from the `schema` of their call."""
        free = [*_offered(schema), None]
        return [it for it in values if not (isinstance(it.data, bool) or it.data in free or _states(self._all, it))]

    def made_up(self, values: Sequence[Value], schema: Mapping[str, Any]) -> list[Value]:
        """The unstated ids, numbers and dates that the model can hardly have known or worked out."""
        unstated = {it.path: it for it in self.unstated([it for it in values if _shape(it) != "other"], schema)}
        if not unstated:
            return []
        stated = " ".join(str(value.data) for value in values if value.path not in unstated)
        # A number that no argument has taken may be what another was worked out from.
        has_spare = bool(self._all.numbers.difference(*map(_senses, figures_of(stated))))

        def is_made_up(value: Value) -> bool:
            if (shape := _shape(value)) == "id":
                return value.chance < _SURE or bool(_PLACEHOLDER.search(str(value.data)))
            # Whoever knows a latitude may yet doubt its last digits.
            return not has_spare and (value.chances[0] if shape == "number" else value.chance) < _SURE

        return list(filter(is_made_up, unstated.values()))

    def near(self, value: Value) -> list[str]:
        """What the conversation has that a value may be a slip for, spelled to take its place."""
        if converted := self._converted(value):
            return converted
        if _states(self._all, value):
            return []
        written = str(value.data)
        match _shape(value):
            case "id":
                codes = [it for it in self._all.codes if isinstance(value.data, str) or it.isdecimal()]
                return difflib.get_close_matches(written[:128], codes, _MOST_NEAR)
            case "number":
                return list(dict.fromkeys(self._slips(written)))[:_MOST_NEAR]
            case "date":
                days = (written[5:10], f"{written[8:10]}-{written[5:7]}")
                return [known + written[10:] for known in self._all.dates if known[5:] in days][:_MOST_NEAR]
        return []

    def _asks_for(self, value: Value) -> bool:
        """Half of the words of a string will do, or of the key of a `true`."""
        if _shape(value) != "other":
            return _states(self._request, value)
        words = _key_words(value) if value.data is True else words_of(value.data) if isinstance(value.data, str) else []
        marks = [self._request.has_word(word) for word in words if len(word) > 2 or len(words) == 1]
        return any(marks) and 2 * sum(marks) >= len(marks)

    def _converted(self, value: Value) -> list[str]:
        """If a key such as `timeout_seconds` names a unit of time, the durations in it, unless the value is one."""
        unit = next((_UNITS[word] for word in _key_words(value)[-1:] if word in _UNITS), None)
        if unit is None or _shape(value) != "number":
            return []
        found = {span: duration / unit for span, duration in self._all.durations.items()}
        # The value may have been copied from a duration, but not from anywhere else.
        copied = [it.span[0] for it in self._all.readings if it.value == value.data]
        if value.data in found.values() or not all(any(start <= at < end for start, end in found) for at in copied):
            return []
        return [f"{count:.15g}" for count in found.values()][-_MOST_NEAR:]

    def _slips(self, written: str) -> Iterator[str]:
        """A long number with a wrong digit, or one such as `50 million` with too few zeros. A conversion is neither."""
        for reading in self._all.readings:
            spelled = f"{Decimal(str(reading.value)).normalize():f}"
            is_scaled = self._all.is_scaled(reading)
            is_long = len(spelled) == len(written) > 4 and sum(map(str.__ne__, spelled, written)) == 1
            if is_long or (is_scaled and spelled.replace(".", "")[:2] == f"{written}0".replace(".", "")[:2]):
                yield spelled


def _states(source: SourceText, value: Value) -> bool:
    """Whether the value stands in the text, in any spelling."""
    match _shape(value):
        case "id":
            return source.has_id(str(value.data))
        case "number":
            return not source.numbers.isdisjoint(_senses(Decimal(str(value.data))))
        case "date":
            return source.has_date(value.data[:10])
    if not isinstance(value.data, str):
        return False
    words = words_of(value.data.partition(",")[0])  # Models add to a name, as in `Chicago, IL`.
    return (bool(words) and all(map(source.has_word, words))) or source.has_moment(value.data)


def _shape(value: Value) -> Shape:
    data, words = value.data, _key_words(value)
    names_id = not _ID_WORDS.isdisjoint(words[-1:])
    if isinstance(data, str):
        if _DATE.fullmatch(data):
            return "date"
        is_numbered = len(words) > 1 and words[-1] in ("number", "numbers", "no")
        return "id" if names_id or is_numbered or _EMAIL.fullmatch(data) else "other"
    if isinstance(data, bool) or data is None:
        return "other"
    return "id" if isinstance(data, int) and names_id else "number"


def _senses(written: Decimal) -> tuple[Decimal, Decimal]:
    """A percentage may be written as a fraction, and a sign may be said in words."""
    return abs(written), abs(written) * 100


def _key_words(value: Value) -> list[str]:
    return words_of(_CAPITAL.sub(" ", value.key))


def _offered(schema: Mapping[str, Any]) -> list[Any]:
    """The values that a schema itself names. Its examples are what a model is most likely to make up."""
    members = [member for enum in _found("enum", schema) if isinstance(enum, list) for member in enum]
    return [*members, *_found("const", schema), *_found("default", schema)]


def _found(keyword: str, schema: Any) -> list[Any]:
    parts = schema.values() if isinstance(schema, Mapping) else schema if isinstance(schema, list) else ()
    own = [schema[keyword]] if isinstance(schema, Mapping) and keyword in schema else []
    return own + [value for part in parts for value in _found(keyword, part)]
