"""`Members` as plain rules: one for each state of having read part of the list."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from structgen.constraints.ir.nodes import NOTHING, Members, Node, Rule, alternation, optional, repeat, sequence
from structgen.errors import LimitError

# Enough for eight members in any order, with extras.
MAX_ANY_ORDER_ALTERNATIVES = 1280
MAX_STATES = 20_000


class _State(NamedTuple):
    # In the given order, how many members lie behind. In any order, a bit for each member that has been read.
    progress: int
    # How many more entries must come, and may come.
    least: int
    most: int | None

    def advanced(self, progress: int) -> _State:
        return _State(progress, max(self.least - 1, 0), None if self.most is None else self.most - 1)


def keeps_any_order(members: Members) -> bool:
    """Whether GBNF takes these members in any order. If there are too many, it takes them only in the given order."""
    size = len(members.members)
    # Without extras, the members that have been read tell the count.
    counts = 1 if members.extra is NOTHING or not size else max(members.least, members.most or 0, 1)
    return not members.ordered and 2**size * (size // 2 + 1) * counts <= MAX_ANY_ORDER_ALTERNATIVES


class MembersExpansion:
    """The separator is read before the choice of the next member, so that llama.cpp follows it with a single stack."""

    def __init__(self, node: Members) -> None:
        self.node = node
        self.any_order = keeps_any_order(node)
        self.size = len(node.members)
        self.required_bits = sum(1 << index for index in node.required)
        self.last_required = max(node.required, default=-1)
        self.further_extra = sequence([node.separator, node.extra])
        self.rules: dict[_State, Rule] = {}
        self.pending: list[_State] = []

    def expand(self) -> Node:
        most = self.node.most
        unreachable = most is not None and self.node.extra is NOTHING and most >= self.size
        start = _State(0, self.node.least, None if unreachable else most)
        result = optional(self.entries(start)) if self.may_end(start) else self.entries(start)
        while self.pending:
            if len(self.rules) > MAX_STATES + self.size:
                raise LimitError(f"counting the entries among {self.size} members takes more than {MAX_STATES:,} rules")
            state = self.pending.pop()
            self.rules[state].body = alternation(self.unread(state) if self.any_order else self.following(state))
        return result

    def entries(self, state: _State) -> Node:
        """One entry or more, to the end of the list."""
        if state.most == 0:
            return NOTHING
        if self.only_extras_remain(state):
            return sequence([self.node.extra, self.rest(state.advanced(state.progress))])
        state = state._replace(least=max(state.least, 1))
        if state not in self.rules:
            self.rules[state] = Rule("")
            self.pending.append(state)
        return self.rules[state]

    def rest(self, state: _State) -> Node:
        """Whatever follows an entry."""
        if self.only_extras_remain(state):
            return repeat(self.further_extra, state.least, state.most)
        more = sequence([self.node.separator, self.entries(state)])
        return optional(more) if self.may_end(state) else more

    def unread(self, state: _State) -> Iterator[Node]:
        for index, member in enumerate(self.node.members):
            if not state.progress >> index & 1:
                yield sequence([member, self.rest(state.advanced(state.progress | 1 << index))])
        if self.node.extra is not NOTHING:
            yield sequence([self.node.extra, self.rest(state.advanced(state.progress))])

    def following(self, state: _State) -> Iterator[Node]:
        index = state.progress
        yield sequence([self.node.members[index], self.rest(state.advanced(index + 1))])
        if index not in self.node.required:
            yield self.entries(state._replace(progress=index + 1))

    def only_extras_remain(self, state: _State) -> bool:
        return (state.progress.bit_count() if self.any_order else state.progress) == self.size

    def may_end(self, state: _State) -> bool:
        missing = self.required_bits & ~state.progress if self.any_order else state.progress <= self.last_required
        return state.least == 0 and not missing
