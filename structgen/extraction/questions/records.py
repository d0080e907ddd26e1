"""Asks for the fields of one record in one passage, each by the question that suits its form."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

from structgen.constraints.grammar import from_node
from structgen.constraints.ir import Alternation, Literal, sequence
from structgen.extraction.forms import Composed, Field, Grounded, Items, Keys, Label
from structgen.extraction.questions import addresses, labels
from structgen.extraction.questions.asking_back import asked_back
from structgen.extraction.questions.inquiry import Inquiry, Proposal, member, quoted
from structgen.extraction.questions.lists import mentions, walk
from structgen.extraction.questions.rows import find_items
from structgen.extraction.questions.scalars import options
from structgen.extraction.questions.settling import Answers, assemble, item_of
from structgen.extraction.values import Span, Tree, dumps
from structgen.extraction.writing import grounded, written
from structgen.requests import Result, Steps

_SHOWN = 600  # characters of an earlier field that the model sees again


@dataclass
class RecordQuestions:
    """`scales` has one for each label in the schema. `earlier` has what other passages gave for a list's item."""

    inquiry: Inquiry
    scales: Mapping[Field, labels.Scale]
    earlier: Mapping[Field, list[str]]

    def ask(
        self, record: Field, wanted: Collection[Keys], head: str, stretch: Span, known: Answers | None = None
    ) -> Steps[Answers]:
        """The `wanted` fields, from a `stretch` of the folded text. `head` leads up to the record.

        A small model that writes a whole record fills each field in turn with the next words of the text. So each is
        asked for as if it came first, or next after the `known` field by which an item was found.
        """
        found = known or Answers()
        anchor = [(keys[-1], quoted(ranked[0].words)) for keys, ranked in found.options.items() if ranked][:1]
        fields = {keys: one for keys, one in record.members() if keys in wanted and keys not in found.options}
        for keys, one in fields.items():
            if isinstance(one.form, Grounded):
                found.options[keys] = yield from self._grounded(one, head + member(keys, anchor), stretch)
        if not head:
            strings = {keys: found.options[keys] for keys, one in fields.items() if one.is_string}
            found.options |= yield from asked_back(self.inquiry, strings)
            yield from self._name_lists(fields, stretch, found)
        for keys, one in fields.items():
            if isinstance(one.form, Items):
                if keys not in found.items:
                    found.items[keys] = yield from self._items(one.form.item, head + member(keys, anchor), stretch)
                left_out = (self.inquiry.passed_over.get(it.key, ()) for _, it in one.form.item.members())
                found.passed_over[keys] = [option for some in left_out for option in some]
        composed = anchor.copy()
        for keys, one in fields.items():
            if isinstance(one.form, Label):
                before, text = head + member(keys, composed), self._text(stretch)
                found.options[keys] = yield from labels.choose(self.inquiry.asker, one, before, text, self.scales[one])
            elif isinstance(one.form, Composed):
                tree = yield from self._write(one, head + member(keys, _so_far(record, keys, found)))
                if tree is not None:
                    found.written[keys] = tree
                    composed += [(keys[-1], text)] if len(text := dumps(tree)) <= _SHOWN else []
        return found

    def _text(self, stretch: Span) -> str:
        return self.inquiry.passage.text[slice(*stretch)] or self.inquiry.passage.text

    def _grounded(self, one: Field, head: str, stretch: Span) -> Steps[list[Proposal]]:
        if not (one.is_string and addresses.is_address(one)):
            return (yield from options(self.inquiry, one, head, [stretch]))
        every = addresses.blocks(self.inquiry.passage)
        blocks = [block for block in every if stretch[0] <= block.span[0] and block.tail <= stretch[1]]
        ranked = yield from options(self.inquiry, one, head, [stretch], partial(addresses.in_block, blocks))
        whole = yield from addresses.widened(self.inquiry, blocks, head, ranked)
        return [it for it in whole if any(blank.spell(it.words) for blank in one.blanks)] or ranked

    def _name_lists(self, fields: dict[Keys, Field], stretch: Span, found: Answers) -> Steps[None]:
        """Asked one by one, each of several lists would take every name in the text."""
        items = {keys: one.form.item for keys, one in fields.items() if isinstance(one.form, Items)}
        names = {keys: item for keys, item in items.items() if item.is_string and item.blanks[0].is_plain}
        if len(names) == len({item.key for item in names.values()}) > 1:
            lists = yield from mentions(self.inquiry, list(names.values()), stretch)
            found.items |= {keys: [*map(item_of, some)] for keys, some in zip(names, lists, strict=True)}

    def _items(self, item: Field, head: str, stretch: Span) -> Steps[list[Tree]]:
        inquiry = self.inquiry
        if isinstance(item.form, Grounded):
            stretches = [stretch] if inquiry.excerpts is None else inquiry.excerpts
            found = yield from walk(inquiry, item, head, stretches, earlier=self.earlier.get(item, []))
            return [*map(item_of, found)]
        if isinstance(item.form, Label):
            found = yield from labels.choose_several(inquiry, item, head, self._text(stretch), self.scales[item])
            return [*map(item_of, found)]
        trees, every = [], [keys for keys, _ in item.members()]
        for own, known in (yield from find_items(inquiry, item, head, stretch)):
            answers = yield from self.ask(item, every, f"{head}[", own, Answers(known))
            trees.append(assemble(replace(item, is_nullable=False), answers).tree)
        return [tree for tree in trees if tree is not None]

    def _write(self, one: Field, head: str) -> Steps[Tree | None]:
        """Gives `None` if the passage lacks a value that the field cannot do without."""
        asker, passage = self.inquiry.asker, self.inquiry.passage
        value = passage.template.fill(passage.values(), one.node)
        if not passage.shortest(value):
            return None
        # It is the token after a number that says that it has no more digits.
        root = sequence((Literal(head), value, Alternation((Literal(","), Literal("}")))))
        prefill, request = (
            asker.encode(head.rstrip()),
            grounded(asker.request, from_node(root), passage, asker.tokenizer),
        )
        most = request.settings.max_tokens
        settings = replace(request.settings, max_tokens=most and most + len(prefill))
        result: Result[str] = yield replace(request, settings=settings, prefill=prefill)
        asker.replies.append(result)
        return written(result, passage, (len(head), len(result.text) - 1))


def _so_far(record: Field, keys: Keys, found: Answers) -> list[tuple[str, str]]:
    """The fields before `keys`, from which the model may have to work its value out."""
    tree = assemble(record, found).partial
    order = [other[0] for other, _ in record.members()]
    earlier = dict.fromkeys(order[: order.index(keys[0])])
    shown = [(key, dumps(tree[key])) for key in earlier if isinstance(tree, dict) and key in tree]
    return [(key, text) for key, text in shown if len(text) <= _SHOWN]
