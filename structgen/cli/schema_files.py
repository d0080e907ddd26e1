"""Schemas as JSON or YAML text. Whatever either could misread without a word is an error here."""

from __future__ import annotations

import json
import re
from collections import Counter
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import yaml

from structgen.constraints.schema.text import read_decimal
from structgen.errors import InputError, locate

# How many values aliases may add to a YAML document. Ten lines of them can stand for a billion.
MAX_ALIASED_VALUES = 1_000_000

_TAG = "tag:yaml.org,2002:"
_PLAIN = "plain"
_NO_BREAK_SPACE = "YAML does not read a no-break space (U+00A0) as a space"


def parse_schema(text: str, name: str) -> Any:
    """The JSON value in `text`. The suffix of `name` tells JSON from YAML, and failing that the first character."""
    suffix = PurePath(name).suffix.lower()
    if not text.strip():
        raise InputError(f"{name} is empty.")
    is_json = suffix == ".json" or (suffix not in (".yaml", ".yml") and text.lstrip().startswith(("{", "[")))
    try:
        return _parse_json(text) if is_json else _parse_yaml(text)
    except json.JSONDecodeError as error:
        raise _fault(name, text, error.pos, f"not valid JSON: {error.msg.removesuffix(' at')}") from None
    except yaml.MarkedYAMLError as error:
        if pasted := re.search(r"(?m)(?:^[ -]*|:)(\xa0)", text):
            raise _fault(name, text, pasted.start(1), _NO_BREAK_SPACE) from None
        reason = ", ".join(filter(None, [error.context, error.problem]))
        if "'\\t'" in reason:
            reason = "YAML allows no tab here. Use spaces"
        raise _fault(name, text, error.problem_mark.index if error.problem_mark else 0, reason) from None
    except yaml.reader.ReaderError as error:
        raise _fault(name, text, error.position, f"YAML does not allow U+{error.character:04X}") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name}: {error}.") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to read.") from None


def _fault(name: str, text: str, offset: int, reason: str) -> InputError:
    line, column, excerpt = locate(text, offset)
    return InputError(f"{name}: line {line}, column {column}: {reason}.\n{excerpt}")


def _parse_json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {json.dumps(key)} appears twice in one object, so one of them would be ignored")
    return members


def _finite(spelling: str) -> float | Decimal:
    if not Decimal(number := read_decimal(spelling)).is_finite():
        raise ValueError(f"{spelling} is not a finite number")
    return number


class _Composer(yaml.BaseLoader):
    """Marks the scalars that have neither quotes nor a tag, and leaves their meaning to `_SCALARS`."""

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        # PyYAML leaves the two halves of an escaped surrogate pair apart, where JSON joins them.
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return node

    def resolve(self, kind: type[yaml.Node], value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode:
            return _PLAIN if implicit[0] else _TAG + "str"
        return _TAG + ("seq" if kind is yaml.SequenceNode else "map")


# YAML 1.2's core schema, which OpenAPI asks for. PyYAML's own reading is 1.1's, where `no` is false, `2024-01-01` a
# date, `12:30` the number 750 and `1e3` a string.
_SCALARS: list[tuple[str, str, Any]] = [
    ("null", r"null|Null|NULL|~|", lambda _: None),
    ("bool", r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    ("int", r"[-+]?[0-9]+", int),
    ("int", r"0o[0-7]+|0x[0-9a-fA-F]+", lambda text: int(text, 0)),
    ("float", r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", _finite),
    ("float", r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", lambda text: _finite(text.replace(".", ""))),
    ("str", r"(?s).*", str),
]


def _parse_yaml(text: str) -> Any:
    root = yaml.compose(text, _Composer)
    if root is None:
        raise ValueError("it holds only comments")
    sizes: dict[yaml.Node, int] = {}
    if _size(root, sizes) > len(sizes) + MAX_ALIASED_VALUES:
        raise ValueError(f"its aliases expand to more than {MAX_ALIASED_VALUES:,} values. Use $ref instead")
    return _value(root, {})


def _refusal(node: yaml.Node, reason: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=reason, problem_mark=node.start_mark)


def _size(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    """How many values `node` stands for once aliases are expanded. A size of 0 marks a node still being measured."""
    if node not in sizes:
        sizes[node] = 0
        children = [] if isinstance(node, yaml.ScalarNode) else node.value
        if isinstance(node, yaml.MappingNode):
            children = [child for pair in children for child in pair]
        sizes[node] = 1 + sum([_size(child, sizes) for child in children])
    elif not sizes[node]:
        raise _refusal(node, "this value holds an alias of itself. Use $ref for recursion")
    return sizes[node]


def _value(node: yaml.Node, values: dict[yaml.Node, Any]) -> Any:
    if node not in values:
        if isinstance(node, yaml.ScalarNode):
            values[node] = _scalar(node)
        elif node.tag == _TAG + "seq" and isinstance(node, yaml.SequenceNode):
            values[node] = [_value(item, values) for item in node.value]
        elif node.tag == _TAG + "map" and isinstance(node, yaml.MappingNode):
            values[node] = _mapping(node, values)
        else:
            raise _refusal(node, f"the tag {node.tag} has no meaning in JSON")
    return values[node]


def _scalar(node: yaml.ScalarNode) -> Any:
    for kind, pattern, read in _SCALARS:
        if node.tag in (_PLAIN, _TAG + kind) and re.fullmatch(pattern, node.value):
            try:
                return read(node.value)
            except ValueError as error:
                raise _refusal(node, str(error)) from None
    raise _refusal(node, f"a value with the tag {node.tag} has no meaning in JSON")


def _mapping(node: yaml.MappingNode, values: dict[yaml.Node, Any]) -> dict[str, Any]:
    """Keys are taken as they are spelled, so `200`, `on` and `1.10` name the properties that their author meant."""
    members: dict[str, Any] = {}
    written = set()
    for key, value_node in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _refusal(key, "a key must be text")
        if key.tag == _PLAIN and key.value.startswith("\xa0"):
            raise _refusal(key, _NO_BREAK_SPACE)
        value = _value(value_node, values)
        if (key.tag, key.value) == (_PLAIN, "<<"):
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise _refusal(key, "<< merges only mappings")
                members |= {name: item for name, item in merged.items() if name not in members}
        elif key.value in written:
            raise _refusal(key, f"the key {key.value} appears twice, so one of them would be ignored")
        else:
            written.add(key.value)
            members[key.value] = value
    return members
