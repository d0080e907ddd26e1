"""A constraint reaches a server in one of these forms. If the server refuses or breaks one, the next is tried.

- `grammar`: structgen's GBNF, which allows what the masks do.
- `strict`: the schema, cut down to OpenAI's strict mode. Optional keys become nullable, keywords such as `maxLength`
  are dropped, and the reply is mapped back. A dictionary or a value of any type cannot go this way.
- `schema`: the whole schema, of which the server enforces what it can.
- `json`: a request for any JSON object, with the schema in the prompt.
- `prompt`: the constraint in words alone.

| `server` | A type or a schema goes as | A regex or a grammar goes as |
|---|---|---|
| `"llama.cpp"` | `grammar`, `schema`, `json`, `prompt` | `grammar`, `prompt` |
| `"structgen"` | `grammar`, `schema`, `prompt` | `grammar`, `prompt` |
| `"vllm"` | `schema`, `strict`, `json`, `prompt` | `grammar`, `prompt` |
| `"ollama"` | `schema`, `strict`, `json`, `prompt` | `strict` for a regex or a list of texts, `prompt` |
| `"openai"`, or any other | `strict`, `schema`, `json`, `prompt` | as for Ollama |

A stream never takes text back, so an output that may yet be refused shows only in `chunk.partial` until it is valid.
After a 429, all requests wait as `Retry-After` says, and give up after ten such waits or at one of over five minutes.
A lost connection or a 5xx is retried as often as the client's `max_retries` says.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from structgen._internal import exact_json
from structgen.backends.openai.servers import Means, ServerKind
from structgen.backends.openai.strict import WRAPPER, NotStrict, StrictSchema
from structgen.backends.openai.validation import value_of
from structgen.constraints.grammar import Grammar, root_of
from structgen.constraints.ir import Alternation, Literal, Rule
from structgen.constraints.outputs import FREE_TEXT
from structgen.errors import GrammarError, InvalidOutputError
from structgen.requests import Settings
from structgen.requests.describing import describe

_FENCE = re.compile(r"```(?:[\w-]*[ \t]*\r?\n|json\b\s*|)(.*?)\s*```", re.DOTALL)
_WRAPPER_START = re.compile(rf'\s*\{{\s*"{WRAPPER}"\s*:\s*')
_LONGEST_GBNF = 1 << 20
_LONGEST_DESCRIBED = 8000
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?:", re.DOTALL)
_CLASSES = {r"\d": "0-9", r"\w": "0-9A-Za-z_", r"\s": " "}
_ENVELOPES: WeakKeyDictionary[Grammar, dict[tuple[str, Means], Envelope | None]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Envelope:
    """A constraint as one `means` carries it: the request's `fields`, and the `words` for a model that has only those.

    With `strict`, the reply is a value of that cut schema.
    """

    means: Means
    fields: dict[str, Any] = field(default_factory=dict)
    words: str = ""
    strict: StrictSchema | None = None

    def partial(self, text: str, grammar: Grammar) -> str:
        """What to show of an unfinished reply."""
        if not (self.strict and self.strict.is_wrapped):
            return text
        return text[start.end() :] if grammar.schema is not None and (start := _WRAPPER_START.match(text)) else ""

    def read(self, reply: str, grammar: Grammar) -> tuple[str, Any]:
        """The output's text and its validated value. A model that no mask holds may pad it, or put it in a fence."""
        fenced = _FENCE.findall(reply)
        readings = [reply, reply.strip(), *fenced[: len(fenced) == 1]]
        if (is_json := grammar.schema is not None) and self.means != "grammar":
            del readings[0]
        errors = []
        for reading in dict.fromkeys(readings):
            try:
                text = self._restored(reading, is_json)
                return text, value_of(text, grammar)
            except InvalidOutputError as error:
                errors.append(error)
        raise errors[-1]

    def _restored(self, text: str, is_json: bool) -> str:
        try:
            if is_json or self.strict:  # Pydantic and `exact_json` both take NaN.
                json.loads(text, parse_constant=int, parse_int=str)
            if not self.strict:
                return text
            value = self.strict.restore(exact_json.loads(text))
            restored = exact_json.dumps(value) if is_json else value if isinstance(value, str) else text
            restored.encode()
        except (ValueError, RecursionError) as error:
            if is_json:
                raise InvalidOutputError(f"it is not JSON: {error}", text) from None
            return text
        return restored


UNCONSTRAINED = Envelope("prompt")


def envelopes(grammar: Grammar, settings: Settings, kind: ServerKind, first: Means | None) -> Iterator[Envelope]:
    """Those that can carry `grammar`, from the user's `first` means on. The last is always the prompt."""
    if grammar is FREE_TEXT:
        yield UNCONSTRAINED
        return
    is_json = grammar.schema is not None
    ladder = list(kind.means if is_json else kind.text_means)
    if first in ladder:
        ladder = ladder[ladder.index(first) :]
    elif first:
        ladder = [first, *(it for it in ladder if it != "grammar" and (first != "json" or it == "prompt"))]
    for means in ladder:
        is_unfit = (
            (means == "grammar" and kind.name == "llama.cpp" and settings.think)  # It would hold the reasoning too.
            or (means not in ("grammar", "prompt") and settings.raw and kind.name != "structgen")
            or (means == "strict" and not is_json and settings.stop.patterns)  # They would see the wrapping.
        )
        known = _ENVELOPES.setdefault(grammar, {})
        if not is_unfit and (key := (kind.name, means)) not in known:
            known[key] = _envelope(means, grammar, kind)
        if not is_unfit and (envelope := known[kind.name, means]):
            yield envelope


def plain(schema: Any) -> Any:
    """A schema may hold exact decimals, which the client cannot write."""
    return json.loads(json.dumps(schema, default=float))


def _envelope(means: Means, grammar: Grammar, kind: ServerKind) -> Envelope | None:
    schema = plain(grammar.schema)
    is_object = isinstance(schema, dict) and schema.get("type") == "object"
    match means:
        case "grammar" if gbnf := _gbnf(grammar):
            fields = {"grammar": gbnf}
            return Envelope(means, {"structured_outputs": fields} if kind.name == "vllm" else fields)
        case "strict" if (whole := _as_string(grammar) if schema is None else schema) is not None:
            with suppress(NotStrict):
                strict = StrictSchema(whole)
                if schema is not None or strict.schema["properties"][WRAPPER] == whole:  # Else it lost its pattern.
                    return Envelope(means, _format(strict.schema, is_strict=True), _words(grammar), strict)
        case "schema" if is_object or (isinstance(schema, dict) and schema and kind.name != "openai"):
            return Envelope(means, _format(schema, is_strict=False), _words(grammar))
        case "json" if is_object:
            return Envelope(means, {"response_format": {"type": "json_object"}}, _words(grammar))
        case "prompt":
            return Envelope(means, {}, _words(grammar))
    return None


def _format(schema: Any, *, is_strict: bool) -> dict[str, Any]:
    named = {"name": "output", "strict": is_strict, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def _gbnf(grammar: Grammar) -> str | None:
    try:
        text = grammar.to_gbnf()
    except GrammarError:
        return None
    return text if len(text) <= _LONGEST_GBNF else None


def _words(grammar: Grammar) -> str:
    if grammar.schema is not None:
        return describe(grammar.schema)
    if pattern := _pattern(grammar):
        return f"Answer with nothing but a text that matches this regular expression:\n{pattern.pattern}"
    gbnf = _gbnf(grammar) or ""
    is_short = 0 < len(gbnf) <= _LONGEST_DESCRIBED
    return f"Answer with nothing but a text of this grammar, which is in GBNF:\n{gbnf}" if is_short else ""


def _as_string(grammar: Grammar) -> dict[str, Any] | None:
    """The schema of a string that holds a text of `grammar`, if that is a regex or a list of texts."""
    if pattern := _portable_pattern(grammar):
        return {"type": "string", "pattern": pattern}
    texts, seen, pending = [], set(), [root_of(grammar)]
    while pending:
        match node := pending.pop():
            case _ if node in seen:
                pass
            case Literal(text):
                texts.append(text)
            case Rule(body=body):
                pending.append(body)
            case Alternation(options):
                pending += reversed(options)
            case _:
                return None
        seen.add(node)
    return {"type": "string", "enum": [*dict.fromkeys(texts)]}


def _pattern(grammar: Grammar) -> re.Pattern[str] | None:
    """The regex that `grammar` came from, which is what it is pickled as."""
    match grammar.__reduce__()[1]:
        case (_, re.Pattern() as pattern, 0):
            return pattern
        case (_, str(source), int(flags)):
            with suppress(re.error):
                return re.compile(source, flags)
    return None


def _portable_pattern(grammar: Grammar) -> str | None:
    """Anchored, and without what llama.cpp's converter lacks, since Ollama uses that. It may match fewer texts."""

    def spelled(found: re.Match[str]) -> str:
        if found[0].startswith("["):
            return re.sub(r"\\.", lambda escape: _CLASSES.get(escape[0], escape[0]), found[0])
        return f"[{_CLASSES[found[0]]}]" if found[0] in _CLASSES else "(" if found[0] == "(?:" else found[0]

    if not (pattern := _pattern(grammar)) or pattern.flags & (re.VERBOSE | re.MULTILINE):
        return None
    bare = re.sub(r"(?<!\\)\$$", "", pattern.pattern.removeprefix("^"))
    return f"^({_ESCAPE_OR_CLASS.sub(spelled, bare)})$"
