"""Each family of models writes its calls in a format of its own, which is found by showing its template a call.

A model with no known format is taught `generic` by example turns of about 1,000 tokens. If those would take over a
third of `n_ctx`, one sentence stands in for them, and small models do worse.

- Free text cannot hold a format's opener. In `llama3` that is `{"name":` at the start of the turn, so give an output
  type if the answer may be JSON.
- Where arguments are not JSON, a string cannot hold the marker that ends it. In `qwen-xml`, `minimax-m2` and GLM's
  formats, a value that could be a string or another type is read as the other, so `null` is never the string.
- R1-Distill-Llama's template ends the turn after a second call, so longer turns fail with it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass

from structgen._internal.arguments import check_type, shown
from structgen.chat.calls import markup
from structgen.chat.calls.notations import Notation
from structgen.chat.calls.notations.gemma import Gemma
from structgen.chat.calls.notations.plain import Json
from structgen.chat.calls.notations.tagged import Tagged
from structgen.errors import Option, OptionError
from structgen.tools import ToolCall


@dataclass(frozen=True)
class ToolFormat:
    """How a model writes its calls, for the option `tool_format`. The arguments are JSON.

    A turn is `opener`, each `call` with `separator` between them, and `closer`. With no `separator`, it holds one call.
    `call` has `$name` and then `$arguments`. Calls may come after free text, unless `follows_text` is false. `answer`
    gives the markers around a turn without calls, which is `$text`. `name` is for error messages.

    In these texts, `$id` is an id that the model makes up, `(...)` is optional, and a newline stands for any short run
    of white space. A marker that is a token of the model is written as that token.

    >>> form = ToolFormat("tags", opener="<call>", call="$name $arguments</call>", separator="<call>")
    """

    name: str
    _: KW_ONLY
    opener: str
    call: str
    separator: str | None = None
    closer: str = ""
    follows_text: bool = True
    answer: str = "$text"

    def __post_init__(self) -> None:
        check_type("follows_text", self.follows_text, bool)
        separator = "" if self.separator is None else self.separator
        parts = [self.opener, self.call, separator, self.closer, self.answer]
        if not all(isinstance(part, str) for part in [self.name, *parts]):
            raise OptionError(f"the name and the parts of the tool format {self.name} must be strings")
        whole, (head, _, tail) = "".join(parts), self.call.partition("$arguments")
        if any(whole.count(slot) != 1 for slot in ("$name", "$arguments", "$text")) or not (
            "$name" in head and "$arguments" in self.call and "$text" in self.answer
        ):
            raise OptionError(f"the tool format {self.name} needs $name and then $arguments in call, $text in answer")
        for part in self.opener, *head.split("$name"), tail, separator, self.closer, *self.answer.split("$text"):
            markup.pattern(part)
        if markup.may_run_on(head.partition("$name")[2]):
            raise OptionError(f"in the tool format {self.name}, what follows $name could be read as a part of it")
        if markup.ends_in_an_option(head):  # A stream could not tell whether the arguments have begun.
            raise OptionError(f"in the tool format {self.name}, an optional part cannot stand just before $arguments")
        if not markup.written(self.opener, str).strip():
            raise OptionError(f"the tool format {self.name} needs an opener that is neither optional nor white space")


@dataclass(frozen=True, kw_only=True)
class Format(ToolFormat):
    """A description with the notation of its arguments, and what follows from the two. `models` is for the manual."""

    models: str = ""
    notation: Notation = Json()  # noqa: RUF009  # It is frozen.

    @property
    def head(self) -> str:
        """What comes before a call's arguments."""
        return self.call.partition("$arguments")[0]

    @property
    def tail(self) -> str:
        return self.call.partition("$arguments")[2]

    @property
    def markup(self) -> str:
        """All of the format's text that may hold a marker."""
        return "\n".join([self.opener, self.call, self.separator or "", self.closer, self.answer, self.notation.markup])

    def write(self, calls: Iterable[ToolCall], trust: Callable[[str], str] = str) -> str:
        """The text of a turn's calls. The format's own text goes through `trust`."""
        texts = [
            markup.written(self.head, trust, call.name, str(index))
            + self.notation.write(call.arguments, trust)
            + markup.written(self.tail, trust, call.name, str(index))
            for index, call in enumerate(calls)
        ]
        opener, separator, closer = (
            markup.written(part or "", trust) for part in (self.opener, self.separator, self.closer)
        )
        return opener + separator.join(texts) + closer


def _dsml(name: str, models: str, tag: str) -> Format:
    return Format(
        name,
        models=models,
        opener=f"<｜DSML｜{tag}>",
        call='\n<｜DSML｜invoke name="$name">\n$arguments\n</｜DSML｜invoke>',
        separator="",
        closer=f"\n</｜DSML｜{tag}>",
        notation=Tagged('<｜DSML｜parameter name="', '" string="true">', '" string="false">', "</｜DSML｜parameter>"),
    )


def _glm(name: str, models: str, gap: str) -> Format:
    value = f"</arg_key>{gap}<arg_value>"
    return Format(
        name,
        models=models,
        opener="<tool_call>",
        call="$name\n$arguments\n</tool_call>",
        separator="\n<tool_call>",
        notation=Tagged("<arg_key>", value, value, "</arg_value>", has_lines=False),
    )


# Where two fit a template, the earlier is taken.
NATIVE = (
    Format(
        "hermes",
        models="Hermes, Qwen 2.5 and 3, Granite 4",
        opener="<tool_call>",
        call='\n{"name": "$name", "arguments": $arguments}\n</tool_call>',
        separator="\n<tool_call>",
    ),
    Format(
        "qwen-xml",
        models="Qwen3-Coder, Qwen 3.5, Nemotron 3",
        opener="<tool_call>",
        call="\n<function=$name>\n$arguments\n</function>\n</tool_call>",
        separator="\n<tool_call>",
        notation=Tagged("<parameter=", ">\n", ">\n", "\n</parameter>"),
    ),
    Format(
        "minimax-m2",
        models="MiniMax M2",
        opener="<minimax:tool_call>",
        call='\n<invoke name="$name">\n$arguments\n</invoke>',
        separator="",
        closer="\n</minimax:tool_call>",
        notation=Tagged('<parameter name="', '">', '">', "</parameter>"),
    ),
    _glm("glm-4.5", "GLM 4.5 and 4.6, Ling, Laguna XS", "\n"),
    _glm("glm-4.7", "GLM 4.7, Laguna S", ""),
    Format(
        "mistral",
        models="Mistral Small 3.2, Ministral, Devstral",
        opener="[TOOL_CALLS]",
        call="$name([CALL_ID]$id)[ARGS]$arguments",
        separator="[TOOL_CALLS]",
    ),
    Format(
        "mistral-nemo",
        models="Mistral Nemo",
        opener="[TOOL_CALLS]( )[",
        call='{"name": "$name", "arguments": $arguments(, "id": "$id")}',
        separator=", ",
        closer="]",
    ),
    Format(
        "command-r7b",
        models="Command R7B",
        opener="<|START_ACTION|>[",
        call='\n    {"tool_call_id": "$id", "tool_name": "$name", "parameters": $arguments}',
        separator=",",
        closer="\n]<|END_ACTION|>",
        follows_text=False,
        answer="(<|START_RESPONSE|>)(<|START_TEXT|>)$text(<|END_RESPONSE|>)(<|END_TEXT|>)",
    ),
    Format(
        "command-r",
        models="Command R+",
        opener="Action:\n```json\n[",
        call='\n    {\n        "tool_name": "$name",\n        "parameters": $arguments\n    }',
        separator=",",
        closer="\n]\n```",
    ),
    Format(
        "deepseek-r1",
        models="DeepSeek R1",
        opener="<｜tool▁calls▁begin｜>",
        call="<｜tool▁call▁begin｜>function<｜tool▁sep｜>$name\n```json\n$arguments\n```<｜tool▁call▁end｜>",
        separator="\n",
        closer="(<｜tool▁calls▁end｜>)",  # The template leaves it out after a single call.
    ),
    Format(
        "deepseek-v3.1",
        models="DeepSeek V3.1",
        opener="<｜tool▁calls▁begin｜>",
        call="<｜tool▁call▁begin｜>$name<｜tool▁sep｜>$arguments<｜tool▁call▁end｜>",
        separator="",
        closer="<｜tool▁calls▁end｜>",
    ),
    _dsml("deepseek-v3.2", "DeepSeek V3.2", "function_calls"),
    _dsml("deepseek-v4", "DeepSeek V4", "tool_calls"),
    Format(
        "gemma",
        models="Gemma 4",
        opener="<|tool_call>",
        call="call:$name$arguments<tool_call|>",
        separator="<|tool_call>",
        notation=Gemma(),
    ),
    Format(
        "gpt-oss",
        models="gpt-oss",
        opener="(<|channel|>commentary) to=functions.",
        call="$name(<|channel|>commentary)( )(<|constrain|>json)(<|constrain|> json)( json)<|message|>$arguments",
        follows_text=False,
        answer="<|channel|>final<|message|>$text",
    ),
    Format(
        "llama3",
        models="Llama 3.1 to 3.3",
        opener='(<|python_tag|>){("type": "function", )"name":',
        call=' "$name", "parameters": $arguments}',
        follows_text=False,
    ),
)

# Both a first call and a further one are a choice between names and something else, which small models make well.
# Between a call and the end of their turn, they nearly always take the end.
_NONE = "<calls>\nnone\n</calls>\n"
NO_CALL = f"{_NONE}Answer:\n"
GENERIC = Format(
    "generic",
    models="all others",
    opener="<calls>",
    call="\n$name $arguments",
    separator="",
    closer="\n</calls>",
    answer=f"(\n{NO_CALL})$text(\n{_NONE})",  # Wherever the opener can stand, so can "none".
    notation=Json("spaced"),
)

FORMATS = {form.name: form for form in (*NATIVE, GENERIC)}


def as_format(value: object) -> Format:
    """The format that the option `tool_format` names."""
    if isinstance(value, ToolFormat):
        return value if isinstance(value, Format) else Format(**vars(value))
    if not isinstance(value, str) or value not in FORMATS:
        raise OptionError(
            Option("tool_format"), f" must be a ToolFormat or one of {', '.join(FORMATS)}, not {shown(value)}"
        )
    return FORMATS[value]
