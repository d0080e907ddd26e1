"""A structural tag is `{"type": "structural_tag", "format": ...}`. Each format has a `type` and these keys:

| `type` | Matches | Keys |
|---|---|---|
| `const_string` | one text | `value` |
| `any_text` | free text, without its tag's `end` | `excludes`, `max_chars` |
| `json_schema` | a schema's value | `json_schema`, `style`, `any_order`, `max_whitespace_cnt`, `excludes` |
| `regex` | a pattern, with the flags `ASCII` and `DOTALL` | `pattern` |
| `grammar` | GBNF, or Lark if `syntax` is `"lark"` | `grammar`, `syntax` |
| `sequence`, `or` | each in turn, or any one | `elements` |
| `optional`, `star`, `plus`, `repeat` | repeats | `content`; for `repeat`, `min` and `max` (-1 is no limit) |
| `tag` | its three parts in turn | `begin`, `content`, `end` (one or a list) |
| `triggered_tags` | free text and tags | `triggers`, `tags`, `excludes`, `at_least_one`, `stop_after_first` |
| `tags_with_separator` | only tags | `tags`, `separator`, `at_least_one`, `stop_after_first` |
| `dispatch` | free text, with a format after each trigger | `rules` (pairs), `loop`, `excludes` |
| `token` | one token, by id or spelling | `token` |
| `exclude_token`, `any_tokens` | one other token, or many | `exclude_tokens`; for many, `max_tokens` |
| `token_triggered_tags`, `token_dispatch` | as above, with tokens | `trigger_tokens`, `exclude_tokens` |

Each tag begins with exactly one trigger. A `style` is `json`, `qwen_xml`, `minimax_xml`, `minimax_m3_xml`,
`deepseek_xml`, `deepseek_v4_1_xml`, `glm_xml`, `cohere_xml`, `kimi_k3_xml` or `gemma`. XGrammar's own additions to GBNF
and Lark are not supported.

Write a marker such as `<|python_tag|>` as a string, and the model's control token may stand for it. Leave out a final
token that ends generation. With a `Model`, leave out the reasoning too, which comes before the tag applies. An output
that fails an unenforced keyword is refused, and not written again.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from structgen.constraints import ir
from structgen.constraints.ir import Node, alternation, optional, repeat, sequence
from structgen.constraints.ir.binding import marker, one_token, other_token
from structgen.constraints.schema.options import SchemaOptions
from structgen.constraints.schema.text import read_schema
from structgen.constraints.syntax.gbnf import read_gbnf
from structgen.constraints.syntax.lark import read_lark
from structgen.constraints.syntax.regex import read_regex
from structgen.constraints.tags.fields import TagField
from structgen.constraints.tags.free_text import FreeText, read_words, without
from structgen.constraints.tags.regions import TagRegion, compile_region
from structgen.constraints.tags.styles import STYLES, SchemaSpelling
from structgen.constraints.tags.triggers import Tag, after_text, dispatching, free_tokens, triggered, with_tags

MOST_DEPTH = 100
MOST_FORMATS = 100_000
MOST_WORD_CHARACTERS = 1_000_000

_TAG_KEYS = ("begin", "content", "end")
# A format with one of these keys need not say its type.
_TYPE_BY_KEY = {"begin": "tag", "value": "const_string", "json_schema": "json_schema"}


class Ends(NamedTuple):
    """What closes the innermost tag, and so cannot be a part of the free text in it."""

    texts: Sequence[str] = ()
    tokens: Sequence[int | str] = ()


class TagCompiler:
    """Reads one structural tag, and gathers its schemas in `regions`."""

    def __init__(self, options: SchemaOptions) -> None:
        self.regions: list[TagRegion] = []
        self._options = options
        self._depth = self._count = self._word_characters = 0

    def whole(self, tag: TagField) -> Node:
        if tag["type"] and tag["type"].value != "structural_tag":
            raise tag["type"].error('this must be "structural_tag". A format goes under the key "format"')
        if tag["format"] or not (tag["structures"] or tag["triggers"]):
            tag.only("a structural tag with a format", ("type", "format"))
            return self.format(tag["format"], Ends())
        tag.only("a structural tag with structures", ("type", "structures", "triggers"))
        return triggered(tag, [self._structure(one) for one in tag["structures"].items()], ())

    def format(self, field: TagField, ends: Ends) -> Node:
        implied = None if field["type"] else next((kind for key, kind in _TYPE_BY_KEY.items() if field[key]), None)
        kind = implied or field["type"].choice("type of format", FORMATS)
        build, keys = FORMATS[kind]
        field.only(f"the format {kind}", ("type", *keys))
        self._depth, self._count = self._depth + 1, self._count + 1
        if self._depth > MOST_DEPTH or self._count > MOST_FORMATS:
            limit = f"nest over {MOST_DEPTH} deep" if self._depth > MOST_DEPTH else f"number over {MOST_FORMATS:,}"
            raise field.too_large(f"the formats {limit}")
        node = build(self, field, ends)
        self._depth -= 1
        return node

    def tag(self, field: TagField) -> Tag:
        _check_implied(field, "tag", _TAG_KEYS)
        end = field["end"]
        if isinstance(end.value, Mapping):
            ends, closing = Ends(tokens=[end["token"].token()]), _edge(end)
        else:
            options = end.items() if isinstance(end.value, list | tuple) else [end]
            closing = alternation(marker(option.text()) for option in options)
            ends = Ends(texts=read_words([option for option in options if option.value]))
        return Tag(field["begin"], sequence((self.format(field["content"], ends), closing)))

    def schema(self, field: TagField, spelling: SchemaSpelling, is_any_order: bool = False) -> Node:
        options: SchemaOptions = self._options | {"property_order": "any"} if is_any_order else self._options
        self.regions.append(compile_region(field, spelling, options))
        return self.regions[-1].rule

    def excluded(self, field: TagField, ends: Ends, triggers: Sequence[TagField] = ()) -> list[str]:
        """What the free text of `field` cannot hold. A tag's ends count again for each text in it."""
        words = [*_excludes(field), *ends.texts]
        self._word_characters += sum(map(len, words + read_words(triggers)))
        if self._word_characters > MOST_WORD_CHARACTERS:
            raise field.too_large(f"the free texts look for strings of over {MOST_WORD_CHARACTERS:,} characters in all")
        return words

    def _structure(self, field: TagField) -> Tag:
        field.only("a structure", ("begin", "schema", "end"))
        schema = field["schema"]
        if isinstance(schema.value, str):
            with schema.as_source():
                schema = TagField(read_schema(schema.value), schema.pointer)
        return Tag(field["begin"], sequence((self.schema(schema, SchemaSpelling()), marker(field["end"].text()))))


def const_string(_: TagCompiler, field: TagField, __: Ends) -> Node:
    return marker(field["value"].text())


def json_schema(compiler: TagCompiler, field: TagField, _: Ends) -> Node:
    style, cap = field["style"], field["max_whitespace_cnt"]
    spelling = SchemaSpelling(
        style.choice("style", STYLES) if style else "json", cap.count(1) if cap else None, _excludes(field)
    )
    return compiler.schema(field["json_schema"], spelling, field["any_order"].flag())


def qwen_xml_parameter(compiler: TagCompiler, field: TagField, _: Ends) -> Node:
    return compiler.schema(field["json_schema"], SchemaSpelling("qwen_xml"))


def regex(_: TagCompiler, field: TagField, __: Ends) -> Node:
    pattern = field["pattern"].text()
    with field["pattern"].as_source():
        # In this format `\d` and `\w` are ASCII, and a dot takes a newline.
        return ir.Rule("regex", read_regex(pattern, re.ASCII | re.DOTALL))


def grammar(_: TagCompiler, field: TagField, __: Ends) -> Node:
    text, syntax = field["grammar"].text(), field["syntax"]
    is_lark = bool(syntax) and syntax.choice("syntax", ("ebnf", "lark")) == "lark"
    with field["grammar"].as_source():
        return read_lark(text, "start") if is_lark else read_gbnf(text, "root")


def any_text(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    if field["max_tokens"]:
        raise field["max_tokens"].error("masks cannot count the tokens of a text. Use max_chars, or any_tokens")
    texts = repeat(ir.ANY_CHAR, 0, field["max_chars"].count()) if field["max_chars"] else ir.ANY_TEXT
    return ir.Rule("text", without(texts, compiler.excluded(field, ends)))


def token(_: TagCompiler, field: TagField, __: Ends) -> Node:
    return one_token(field["token"].token())


def exclude_token(_: TagCompiler, field: TagField, ends: Ends) -> Node:
    return other_token([*_excluded_tokens(field), *ends.tokens])


def any_tokens(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    return repeat(exclude_token(compiler, field, ends), 0, field["max_tokens"].count() if field["max_tokens"] else None)


def sequence_(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    return sequence([compiler.format(element, ends) for element in field["elements"].items()])


def or_(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    return alternation([compiler.format(element, ends) for element in field["elements"].items()])


def optional_(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    return optional(compiler.format(field["content"], ends))


def plus(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    return repeat(compiler.format(field["content"], ends), 1)


def star(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    return repeat(compiler.format(field["content"], ends))


def repeat_(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    least, most = field["min"].count(), field["max"].count(-1)
    if 0 <= most < least:
        raise field["max"].must_be(f"-1 for no limit, or at least the min of {least:,}")
    return repeat(compiler.format(field["content"], ends), least, None if most < 0 else most)


def tag(compiler: TagCompiler, field: TagField, _: Ends) -> Node:
    return _any_tag([compiler.tag(field)])


def tags_with_separator(compiler: TagCompiler, field: TagField, _: Ends) -> Node:
    one, separator = _any_tag(_tags(compiler, field)), marker(field["separator"].text())
    some = one if field["stop_after_first"].flag() else sequence((one, repeat(sequence((separator, one)))))
    return some if field["at_least_one"].flag() else optional(some)


def triggered_tags(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    return triggered(field, _tags(compiler, field), compiler.excluded(field, ends, field["triggers"].items()))


def token_triggered_tags(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    tags, triggers = _tags(compiler, field), field["trigger_tokens"].items()
    tokens = dict.fromkeys(trigger.token() for trigger in triggers)
    for one in tags:
        if not isinstance(one.begin.value, Mapping) or one.begin["token"].token() not in tokens:
            raise one.begin.must_be("a token format that names one of trigger_tokens, in the same way")
    begun = {one.begin["token"].value for one in tags}
    if idle := [trigger for trigger in triggers if trigger.value not in begun]:
        raise idle[0].error("no tag begins with this trigger")
    free, first = free_tokens(triggers, [*_excluded_tokens(field), *ends.tokens]), _any_tag(tags)
    return with_tags(field, first, lambda loops: dispatching(free, sequence((free, first)), loops))


def dispatch(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    rules = _rules(compiler, field, ends)
    triggers = [trigger for trigger, _ in rules]
    # Unlike other free text, this may hold the end of the tag around it.
    free = FreeText(triggers, compiler.excluded(field, Ends(), triggers))
    opened = [(trigger.value, sequence((marker(trigger.value), content))) for trigger, content in rules]
    return dispatching(free.whole, after_text(free, opened), field["loop"].flag(True))


def token_dispatch(compiler: TagCompiler, field: TagField, ends: Ends) -> Node:
    rules = _rules(compiler, field, ends)
    free = free_tokens([trigger for trigger, _ in rules], _excluded_tokens(field))
    opened = alternation(sequence((one_token(trigger.token()), content)) for trigger, content in rules)
    return dispatching(free, sequence((free, opened)), field["loop"].flag(True))


_TAGS_KEYS = ("tags", "at_least_one", "stop_after_first")
FORMATS: dict[str, tuple[Callable[[TagCompiler, TagField, Ends], Node], tuple[str, ...]]] = {
    "const_string": (const_string, ("value",)),
    "json_schema": (json_schema, ("json_schema", "style", "any_order", "max_whitespace_cnt", "excludes")),
    "qwen_xml_parameter": (qwen_xml_parameter, ("json_schema",)),
    "regex": (regex, ("pattern",)),
    "grammar": (grammar, ("grammar", "syntax")),
    "any_text": (any_text, ("excludes", "max_chars", "max_tokens")),
    "token": (token, ("token",)),
    "exclude_token": (exclude_token, ("exclude_tokens",)),
    "any_tokens": (any_tokens, ("exclude_tokens", "max_tokens")),
    "sequence": (sequence_, ("elements",)),
    "or": (or_, ("elements",)),
    "optional": (optional_, ("content",)),
    "plus": (plus, ("content",)),
    "star": (star, ("content",)),
    "repeat": (repeat_, ("min", "max", "content")),
    "tag": (tag, _TAG_KEYS),
    "tags_with_separator": (tags_with_separator, (*_TAGS_KEYS, "separator")),
    "triggered_tags": (triggered_tags, (*_TAGS_KEYS, "triggers", "excludes")),
    "token_triggered_tags": (token_triggered_tags, (*_TAGS_KEYS, "trigger_tokens", "exclude_tokens")),
    "dispatch": (dispatch, ("rules", "loop", "excludes")),
    "token_dispatch": (token_dispatch, ("rules", "loop", "exclude_tokens")),
}


def _rules(compiler: TagCompiler, field: TagField, ends: Ends) -> list[tuple[TagField, Node]]:
    rules = []
    for rule in field["rules"].items():
        if not isinstance(rule.value, list | tuple) or len(rule.value) != 2:
            raise rule.must_be("a pair of a trigger and a format")
        trigger, content = rule.items()
        rules.append((trigger, compiler.format(content, ends)))
    return rules


def _tags(compiler: TagCompiler, field: TagField) -> list[Tag]:
    return [compiler.tag(one) for one in field["tags"].items()]


def _any_tag(tags: list[Tag]) -> Node:
    return ir.Rule("tag", alternation(sequence((_edge(begin), rest)) for begin, rest in tags))


def _edge(field: TagField) -> Node:
    if not isinstance(field.value, Mapping):
        return marker(field.text())
    _check_implied(field, "token", ("token",))
    return one_token(field["token"].token())


def _check_implied(field: TagField, kind: str, keys: Sequence[str]) -> None:
    """Where only one type of format can stand, it need not say its type."""
    if field["type"] and field["type"].value != kind:
        raise field["type"].must_be(f'"{kind}"')
    field.only(f"the format {kind}", ("type", *keys))


def _excludes(field: TagField) -> tuple[str, ...]:
    return tuple(read_words(field["excludes"].items(may_be_empty=True)))


def _excluded_tokens(field: TagField) -> list[int | str]:
    return [one.token() for one in field["exclude_tokens"].items(may_be_empty=True)]
