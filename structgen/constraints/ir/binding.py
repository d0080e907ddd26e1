"""The parts of a grammar that depend on which tokens a vocabulary has.

A grammar knows no vocabulary, but a marker such as `<|python_tag|>` is text to one model and a control token to the
next. Such a part is a `Rule` whose body is its meaning without a vocabulary, which `matches` and the GBNF export use.
Its `binding` takes a vocabulary's `TokenNames`, and gives the body for that vocabulary, or `None` for the same one.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial

from structgen.constraints import ir
from structgen.constraints.ir import Node, Rule, alternation, ranges, sequence, walk
from structgen.constraints.ir.rewrite import rewrite
from structgen.errors import GrammarError


class TokenNames:
    """What binding needs of one vocabulary. It costs nothing until it is asked, and is hashed by identity."""

    def __init__(self, pieces: Sequence[bytes], end_tokens: Collection[int], special: Mapping[str, int]) -> None:
        self._pieces, self._end_tokens, self._special = pieces, end_tokens, special

    def token(self, spelling: str) -> int:
        try:
            return self._special[spelling] if spelling in self._special else self._ids[spelling.encode()]
        except KeyError:
            raise GrammarError(f"this vocabulary has no token that is spelled {spelling}") from None

    def check_writable(self, name: int | str) -> None:
        """Raises unless the token with this id or spelling can be a part of an output."""
        token = self.token(name) if isinstance(name, str) else name
        if token >= len(self._pieces):
            raise GrammarError(f"this vocabulary has no token {token}, since it has only {len(self._pieces):,}")
        if token in self._end_tokens:
            raise GrammarError(f"the token {name} ends generation, so no output can hold it. Leave it out of the tag.")

    def controls_in(self, text: str) -> list[re.Match[str]]:
        """The places at which a token that is never text could stand for its spelling."""
        return list(self._controls.finditer(text))

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        """Of tokens with the same bytes the first counts, as in the kernel."""
        return {self._pieces[token]: token for token in reversed(range(len(self._pieces)))}

    @cached_property
    def _controls(self) -> re.Pattern[str]:
        spellings = [
            spelling
            for spelling, token in self._special.items()
            if spelling and not self._pieces[token] and token not in self._end_tokens
        ]
        return re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)")


def marker(text: str) -> Node:
    """`text`, in which a control token may stand for its spelling."""
    return Rule("", ir.Literal(text), binding=partial(_with_controls, text)) if text else ir.EMPTY


def marker_across(text: str, cut: int) -> Node:
    """What the markers before and after `cut` leave out of `marker(text)`: nothing, unless a control token spans it."""
    return Rule("", ir.NOTHING, binding=partial(_across, text, cut)) if cut < len(text) else ir.NOTHING


def one_token(name: int | str) -> Node:
    """The token with this id or spelling. Binding refuses one that masks never allow, and would drop without a word."""
    node = ir.Tokens(text=name) if isinstance(name, str) else ir.Tokens(((name, name),))
    return Rule("", node, binding=partial(TokenNames.check_writable, name=name))


def other_token(tokens: Collection[int | str]) -> Node:
    """Any one token but these, which are ids or spellings."""
    ids = ranges.merge((token, token) for token in tokens if isinstance(token, int))
    spellings = sorted({token for token in tokens if isinstance(token, str)})
    if not spellings or (len(spellings) == 1 and not ids):
        return ir.Tokens(ids, spellings[0] if spellings else None, negated=True)
    # A node holds one spelling. No token has this one, so whatever does not bind the rule refuses it.
    unbound = ir.Tokens(text=" or ".join(map(repr, tokens)), negated=True)
    return Rule("", unbound, binding=partial(_other_token, ids, spellings))


def bindable(root: Node) -> Rule:
    """`root`, marked so that `is_bindable` need not walk it."""
    return Rule("root", root, binding=_unchanged)


def is_bindable(root: Node) -> bool:
    """Whether `root` is from `bindable`, or holds such a node within nothing but sequences and choices."""
    stack, seen = [root], set()
    while stack:
        node = stack.pop()
        if isinstance(node, Rule) and node.binding:
            return True
        if isinstance(node, ir.Sequence | ir.Alternation) and node not in seen:
            seen.add(node)
            stack += ir.children(node)
    return False


def bind(root: Node, names: TokenNames) -> Node:
    """The grammar for one vocabulary. It is `root` itself if that makes no difference."""
    bodies: dict[Node, Node] = {
        node: body
        for node in walk(root)
        if isinstance(node, Rule) and node.binding and (body := node.binding(names)) is not None
    }
    return rewrite(root, lambda node, _: bodies.get(node, node)) if bodies else root


def _unchanged(_: TokenNames) -> None:
    return None


def _with_controls(text: str, names: TokenNames) -> Node | None:
    parts: list[Node] = []
    start = 0
    for found in names.controls_in(text):
        token = names.token(found[0])
        either = alternation((ir.Tokens(((token, token),)), ir.Literal(found[0])))
        parts += [_literal(text[start : found.start()]), either]
        start = found.end()
    return sequence((*parts, _literal(text[start:]))) if parts else None


def _across(text: str, cut: int, names: TokenNames) -> Node | None:
    spans = any(found.start() < cut < found.end() for found in names.controls_in(text))
    return _with_controls(text, names) if spans else None


def _other_token(ids: ranges.Ranges, spellings: list[str], names: TokenNames) -> Node:
    return ir.Tokens(ranges.merge([*ids, *((token, token) for token in map(names.token, spellings))]), negated=True)


def _literal(text: str) -> Node:
    return ir.Literal(text) if text else ir.EMPTY
