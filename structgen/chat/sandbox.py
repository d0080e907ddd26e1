"""Jinja as chat templates expect it, with no way to Python's internals, and with limits on time and size.

A single call of a filter or a string method is not interrupted, so these are no hard limit on memory.
"""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sized
from contextvars import ContextVar
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

MOST_SECONDS = 5.0
_LARGEST = 1 << 27  # Characters or items. No context holds a text this long.
_MOST_BITS = 1 << 16

_deadline = ContextVar[float]("deadline")


class OverLimit(jinja2.TemplateError):
    """Unlike a template's own refusal, this is not worth another try with other messages."""


def compile_template(source: str) -> jinja2.Template:
    # Not the immutable sandbox, since some templates append to lists. They only ever see copies.
    environment = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _GenerationTag])
    environment.filters.update(tojson=_to_json, from_json=json.loads, within_limits=_within_limits)
    environment.globals.update(raise_exception=_refuse, strftime_now=lambda form: datetime.now().strftime(form))
    return environment.from_string(_Checkpoints().visit(environment.parse(source)).set_environment(environment))


def run(template: jinja2.Template, variables: Mapping[str, Any]) -> str:
    _deadline.set(time.thread_time() + MOST_SECONDS)
    pieces, size = [], 0
    for piece in template.generate(variables):
        _check_size(size := size + len(piece))
        pieces.append(piece)
    return "".join(pieces)


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            if left.bit_length() * (right if operator == "**" else 1) > _MOST_BITS:
                raise OverLimit("it makes too large a number")
        elif operator == "*":
            for repeated, times in (left, right), (right, left):
                if isinstance(repeated, Sized) and isinstance(times, int):
                    _check_size(len(repeated) * times)
        return super().call_binop(context, operator, left, right)


class _Checkpoints(NodeTransformer):
    """Checks the limits at each loop, call and assignment, since nothing repeats or grows without one of them."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _checked(node.iter)
        elif isinstance(node, nodes.Assign):
            node.node = _checked(node.node)
        elif isinstance(node, nodes.Call):
            node.node, node.args = _checked(node.node), [_checked(argument) for argument in node.args]
        return node


def _checked(node: nodes.Node) -> nodes.Expr:
    return nodes.Filter(node, "within_limits", [], [], None, None, lineno=node.lineno)


@jinja2.pass_context  # Keeps the compiler from folding it away.
def _within_limits(_: Context, value: Any) -> Any:
    if time.thread_time() > _deadline.get():
        raise OverLimit(f"it ran for over {MOST_SECONDS:g} seconds")
    if isinstance(value, str | list | tuple):
        _check_size(len(value))
    return value


def _check_size(size: int) -> None:
    if size > _LARGEST:
        raise OverLimit(f"it makes a text or a list longer than {_LARGEST:,}")


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training, and means nothing here."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
