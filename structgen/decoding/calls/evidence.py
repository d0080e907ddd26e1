"""What a conversation says: whether it states a value of a call, and what else the model may have meant."""

from __future__ import annotations

import bisect
import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

import regex

from structgen.candidates import Finder, Kind, Reading
from structgen.chat.calls.history import Exchange, read_history
from structgen.chat.calls.notations import dumps
from structgen.chat.messages import Message
from structgen.decoding.calls.values import Value

Shape = Literal["id", "number", "date", "other"]

_SURE = 0.9  # A model that knows or works out a value is seldom less sure of it, and one that makes it up mostly is.
_PARSED = 8_000  # characters at each end of a conversation, in which words such as `two` and `tomorrow` are read
_MOST_NEAR = 3
_MOMENTS: tuple[Kind, ...] = ("date", "time")
_LONGEST_MOMENT = 40  # characters
_ID_WORDS = frozenset(["id", "ids", "uuid", "account", "iban", "email", "phone", "sku"])
_EMAIL = regex.compile(r"[\w.+-]{1,64}@[\w.-]{1,255}")
_DATE = regex.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")
_CODE = regex.compile(r"\w[\w.+@-]{2,127}+")
_PLACEHOLDER = regex.compile(r"(?i)example\.|12345")
_NEGATION = regex.compile(r"(?i)\b(?:not|no|never|except|without)\b|n['’]t\b")
_CODED = regex.compile(r"[\d@]")
_WORD = regex.compile(r"\d+|\p{Han}|[^\W\d_]+")
_FIGURE = regex.compile(r"(?<![\d^])(?!(?<=\d,)\d{3}(?!\d))\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,3}(?!\d))?")
_CAPITAL = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})")
_UNITS = {unit: timedelta(**{unit: 1}) for unit in ("milliseconds", "seconds", "minutes", "hours", "days")}
_SCALED = regex.compile(r"\d\s?\p{L}+$")


class Evidence:
    """The messages, with the earlier calls and their results."""

    def __init__(self, messages: list[Message]) -> None:
        texts: list[str] = []
        for item in read_history(messages):
            if isinstance(item, Exchange):
                texts += [*(dumps(call.arguments) for call in item.calls), *item.results.values()]
            else:
                texts.append(item["content"])
        self._text = unicodedata.normalize("NFKC", "\n\n".join(texts))
        self._request = next((it["content"] for it in reversed(messages) if it["role"] == "user"), "")
        self._system = messages[0]["content"] if messages[0]["role"] == "system" else ""

    def states(self, value: Value) -> bool:
        """Whether the value stands in the conversation, in any spelling."""
        match shape_of(value):
            case "id":
                return self._states_id(str(value.data))
            case "number":
                return not self._numbers.isdisjoint(_senses(Decimal(str(value.data))))
            case "date":
                return value.data[:10] in self._text or value.data[:10] in self._dates
        if isinstance(value.data, str):
            # Models add to a name, as in `Chicago, IL`.
            words = _words(value.data.partition(",")[0])
            return (bool(words) and self._stems.issuperset(map(_stem, words))) or self._states_moment(value.data)
        return False

    def adds(self, new: Sequence[Value], old: Sequence[Value]) -> bool:
        """Whether there are `new` values, all of which the conversation asks for and none of the `old` ones holds."""
        held = [{*_words(str(value.data))} for value in old if not isinstance(value.data, bool)]
        is_held = (any({*_words(str(value.data))} <= words for words in held) for value in new)
        return bool(new) and not any(is_held) and all(map(self._asks_for, new))

    def is_meant(self, value: Value) -> bool:
        """A stated number could be for any argument, so a word of its key must be stated too."""
        return isinstance(value.data, str) or not self._stems.isdisjoint(map(_stem, _key_words(value)))

    def choices(self, value: Value, schema: Mapping[str, Any]) -> list[str]:
        """For a member of an enum that the conversation does not ask for, the other members that it does."""
        if not isinstance(value.data, str) or self._asks_for(value):
            return []
        members = next((enum for enum in _found("enum", schema) if isinstance(enum, list) and value.data in enum), [])
        asked = (it for it in members if isinstance(it, str) and self._asks_for(replace(value, data=it)))
        return [it for it in asked if dumps(it) == f'"{it}"'][:_MOST_NEAR]

    def unstated(self, values: Sequence[Value], schema: Mapping[str, Any]) -> list[Value]:
        """The strings and numbers that come neither from the conversation nor from the `schema` of their call."""
        free = [*_offered(schema), None]
        return [it for it in values if not (isinstance(it.data, bool) or it.data in free or self.states(it))]

    def made_up(self, values: Sequence[Value], schema: Mapping[str, Any]) -> list[Value]:
        """The unstated ids, numbers and dates that the model can hardly have known or worked out."""
        unstated = {it.path: it for it in self.unstated([it for it in values if shape_of(it) != "other"], schema)}
        if not unstated:
            return []
        stated = " ".join(str(value.data) for value in values if value.path not in unstated)
        # A number that no argument has taken may be what another was worked out from.
        has_spare = bool(self._numbers.difference(*(_senses(Decimal(it)) for it in _FIGURE.findall(stated))))

        def is_made_up(value: Value) -> bool:
            if (shape := shape_of(value)) == "id":
                return value.chance < _SURE or bool(_PLACEHOLDER.search(str(value.data)))
            # Whoever knows a latitude may yet doubt its last digits.
            return not has_spare and (value.chances[0] if shape == "number" else value.chance) < _SURE

        return list(filter(is_made_up, unstated.values()))

    def near(self, value: Value) -> list[str]:
        """What the conversation has that a value may be a slip for, spelled to take its place."""
        if converted := self._converted(value):
            return converted
        if self.states(value):
            return []
        written = str(value.data)
        match shape_of(value):
            case "id":
                codes = [it for it in self._codes if isinstance(value.data, str) or it.isdecimal()]
                return difflib.get_close_matches(written[:128], codes, _MOST_NEAR)
            case "number":
                return list(dict.fromkeys(self._slips(written)))[:_MOST_NEAR]
            case "date":
                days = (written[5:10], f"{written[8:10]}-{written[5:7]}")
                return [known + written[10:] for known in self._dates if known[5:] in days][:_MOST_NEAR]
        return []

    def _asks_for(self, value: Value) -> bool:
        """Half of the words of a string will do, or of the key of a `true`. A negation may name one to rule it out."""
        if _NEGATION.search(self._request):
            return False
        if shape_of(value) != "other":
            return self.states(value)
        words = _key_words(value) if value.data is True else _words(value.data) if isinstance(value.data, str) else []
        marks = [_stem(word) in self._stems for word in words if len(word) > 2 or len(words) == 1]
        return any(marks) and 2 * sum(marks) >= len(marks)

    def _converted(self, value: Value) -> list[str]:
        """If a key such as `timeout_seconds` names a unit of time, the durations in it, unless the value is one."""
        unit = next((_UNITS[word] for word in _key_words(value)[-1:] if word in _UNITS), None)
        if unit is None or shape_of(value) != "number":
            return []
        found = {it.span: it.value / unit for it in self._finder.find("duration") if isinstance(it.value, timedelta)}
        # The value may have been copied from a duration, but not from anywhere else.
        copied = [it.span[0] for it in self._readings if it.value == value.data]
        if value.data in found.values() or not all(any(start <= at < end for start, end in found) for at in copied):
            return []
        return [f"{count:.15g}" for count in found.values()][-_MOST_NEAR:]

    def _slips(self, written: str) -> Iterator[str]:
        """A long number with a wrong digit, or one such as `50 million` with too few zeros. A conversion is neither."""
        for reading in self._readings:
            spelled = f"{Decimal(str(reading.value)).normalize():f}"
            is_scaled = _SCALED.search(self._parsed[slice(*reading.span)])
            is_long = len(spelled) == len(written) > 4 and sum(map(str.__ne__, spelled, written)) == 1
            if is_long or (is_scaled and spelled.replace(".", "")[:2] == f"{written}0".replace(".", "")[:2]):
                yield spelled

    def _states_moment(self, text: str) -> bool:
        """Whether it is a date or a time in another spelling, as `17:00` is for `5 pm`."""
        if len(text) > _LONGEST_MOMENT or not _CODED.search(text):
            return False
        own = Finder(text)
        return any(
            {it.value for it in own.find(kind)} & {it.value for it in self._finder.find(kind)} for kind in _MOMENTS
        )

    def _states_id(self, text: str) -> bool:
        """A tool may spell the order 42 as `ORD-0042`, and a phone number with its country's code."""
        words = _words(text)
        if self._has("".join(words)):
            return True
        if "@" in text:
            return {*words} <= {*self._words}
        figures = [word for word in words if word.isdecimal()]
        endings = ("".join(figures)[-length:] for length in range(7, 12) if len("".join(figures)) >= length)
        return (len(figures) == 1 and Decimal(figures[0]) in self._numbers) or any(map(self._has, endings))

    def _has(self, letters: str) -> bool:
        """Whether some run of words has just these letters and digits."""
        edges, start = self._edges, 0
        while letters and (at := self._letters.find(letters, start)) >= 0:
            if all(edges[bisect.bisect_left(edges, edge)] == edge for edge in (at, at + len(letters))):
                return True
            start = edges[bisect.bisect_right(edges, at)]
        return False

    @cached_property
    def _words(self) -> list[str]:
        return _words(self._text)

    @cached_property
    def _letters(self) -> str:
        return "".join(self._words)

    @cached_property
    def _edges(self) -> list[int]:
        return list(accumulate(map(len, self._words), initial=0))

    @cached_property
    def _stems(self) -> set[str]:
        return set(map(_stem, self._words))

    @cached_property
    def _codes(self) -> list[str]:
        codes = (code.rstrip(".") for code in _CODE.findall(self._parsed))
        return [code for code in dict.fromkeys(codes) if _CODED.search(code)]

    @cached_property
    def _parsed(self) -> str:
        text = self._text
        return text if len(text) <= 2 * _PARSED else f"{text[:_PARSED]}\n{text[-_PARSED:]}"

    @cached_property
    def _finder(self) -> Finder:
        """If the system message has one date, it is taken for today's."""
        days = {it.value for it in Finder(self._system[:_PARSED]).find("date") if isinstance(it.value, date)}
        return Finder(self._parsed, today=days.pop() if len(days) == 1 else None)

    @cached_property
    def _readings(self) -> list[Reading]:
        return self._finder.find("number")

    @cached_property
    def _numbers(self) -> set[Decimal]:
        """Figures count even where they are part of something else, except before a word such as `million`."""
        scaled = (self._parsed[slice(*it.span)] for it in self._readings)
        figures = Counter(_FIGURE.findall(self._text))
        figures.subtract(figure for text in scaled if _SCALED.search(text) for figure in _FIGURE.findall(text))
        return {*map(Decimal, +figures), *(abs(Decimal(str(it.value))) for it in self._readings)}

    @cached_property
    def _dates(self) -> list[str]:
        return list(dict.fromkeys(str(it.value) for it in self._finder.find("date")))


def shape_of(value: Value) -> Shape:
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


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _key_words(value: Value) -> list[str]:
    return _words(_CAPITAL.sub(" ", value.key))


def _stem(word: str) -> str:
    return word if word.isdigit() else word.removesuffix("s").removesuffix("e")[:5]


def _offered(schema: Mapping[str, Any]) -> list[Any]:
    """The values that a schema itself names. Its examples are what a model is most likely to make up."""
    members = [member for enum in _found("enum", schema) if isinstance(enum, list) for member in enum]
    return [*members, *_found("const", schema), *_found("default", schema)]


def _found(keyword: str, schema: Any) -> list[Any]:
    parts = schema.values() if isinstance(schema, Mapping) else schema if isinstance(schema, list) else ()
    own = [schema[keyword]] if isinstance(schema, Mapping) and keyword in schema else []
    return own + [value for part in parts for value in _found(keyword, part)]
