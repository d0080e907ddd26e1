"""Reads a document by questions.

A single value is sought in the likeliest passages first, until it is found. A list is sought in all of them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from structgen.constraints.grammar import from_node
from structgen.extraction.forms import Field, Grounded, Items, Keys, Label
from structgen.extraction.merge import joined, merge
from structgen.extraction.passage import Passage
from structgen.extraction.places import locate
from structgen.extraction.prompt import SHORT
from structgen.extraction.questions.document_kinds import is_other_kind
from structgen.extraction.questions.inquiry import Inquiry
from structgen.extraction.questions.labels import Scale
from structgen.extraction.questions.names import glossary_of, wants_name
from structgen.extraction.questions.records import RecordQuestions
from structgen.extraction.questions.settling import Answers, draft_of, put_together
from structgen.extraction.ranking import Ranking
from structgen.extraction.reading import Assignment, Finding, Reader, Replies, missing
from structgen.extraction.validation import first_valid
from structgen.extraction.values import RecordDraft, Tree, dumps, leaves, unsure
from structgen.extraction.writing import RecordWriter
from structgen.requests import Steps
from structgen.requests.answers import Asker

_CHARACTERS_A_SLOT = 80
_LATER = 1.35  # times the logarithm of the number of passages, against each item after the first passage
_FOUND = 1.0  # With these odds a value ends the search, unless the likeliest passage is still unread.


class _Visit(NamedTuple):
    passage: int
    answers: Answers
    replies: Replies


class Questioner(Reader):
    def __init__(
        self, assignment: Assignment, record: Field, scales: Mapping[Field, Scale], *, is_second_look: bool = False
    ) -> None:
        super().__init__(assignment)
        self._is_second_look = is_second_look
        self._passages, self._record, self._scales = assignment.passages, record, scales
        self._fields = dict(record.members())
        single = {keys: one for keys, one in self._fields.items() if isinstance(one.form, Grounded | Label)}
        self._everywhere = [keys for keys in self._fields if keys not in single]
        ranking = Ranking([passage.text for passage in self._passages])
        self._priors = {keys: ranking.priors(one) for keys, one in single.items()}
        # For each single value that is still sought, the passages that may yet hold it.
        self._unread = {
            keys: {index for index, passage in enumerate(self._passages) if _may_hold(passage, one)}
            for keys, one in single.items()
        }
        self._answers = Answers({keys: [] for keys in single})
        self._visits: dict[int, _Visit] = {}
        self._is_other_kind = False
        self._started.append(self._visit(0 if self._everywhere else self._next() or 0))

    @property
    def load(self) -> int:
        """Questions fill a batch with few texts, and each further text in the context slows the reading of all."""
        return max(1, len(self._passages[0].source) // _CHARACTERS_A_SLOT)

    def draft(self) -> RecordDraft:
        while self._started:
            self._note(next(self._results(())))
            if not self._is_other_kind and (index := self._next()) is not None:
                self._started.append(self._visit(index))
        rest = [index for index in range(len(self._passages)) if self._everywhere and index not in self._visits]
        for visit in self._results(map(self._visit, rest)):
            self._note(visit)
        self._join([visit.answers for _, visit in sorted(self._visits.items())])
        draft = draft_of(self._record, self._answers)
        return replace(draft, is_other_kind=self._is_other_kind, is_long=len(self._passages) > 1)

    def finding(self) -> Finding:
        self.assignment.weigh(draft := self.draft())
        replies = [visit.replies for visit in self._visits.values()]
        tree = self._tree(draft, any(reply.finish_reason == "length" for some in replies for reply in some))
        if self.assignment.is_valid(tree):
            return Finding(tree, draft, replies)
        reader: Reader
        if not self._is_second_look:
            reader = Questioner(self.assignment, self._record, self._scales, is_second_look=True)
        elif (valid := first_valid(tree, self.assignment.is_valid)) or not self._answers.written:
            return Finding(valid or tree, draft, replies)  # If nothing is valid, the error is that of the best record.
        else:
            reader = RecordWriter(self.assignment)  # What the model wrote can be rewound only within a whole record.
        with closing(reader):
            return reader.finding()

    def _next(self) -> int | None:
        wishes = [(self._priors[keys][index], -index) for keys, unread in self._unread.items() for index in unread]
        return -max(wishes)[1] if wishes else None

    def _visit(self, index: int) -> Future[_Visit]:
        """A passage is read once, for every field that it may still hold."""
        wanted = [keys for keys, unread in self._unread.items() if index in unread] + self._everywhere
        for unread in self._unread.values():
            unread.discard(index)
        inquiry, is_first = self._inquiry(self._passages[index], wanted), not self._visits
        first = {} if is_first else next(iter(self._visits.values())).answers.items
        lists = {keys: form for keys in first if isinstance(form := self._fields[keys].form, Items)}
        questions = RecordQuestions(
            inquiry, self._scales, {it.item: [*map(dumps, first[at])] for at, it in lists.items()}
        )

        def steps() -> Steps[_Visit]:
            if is_first and not self.assignment.is_familiar:
                opening = replace(inquiry, passage=self._passages[0])
                self._is_other_kind = yield from is_other_kind(opening, self._record)
            stretch = (0, 0) if self._is_other_kind else (0, len(inquiry.passage.text))
            answers = yield from questions.ask(self._record, wanted, "", stretch)
            return _Visit(index, answers, inquiry.asker.replies)

        return self.assignment.backend.chain(inquiry.asker.request, steps())

    def _inquiry(self, passage: Passage, wanted: list[Keys]) -> Inquiry:
        """Where only names are sought, the model is shown only the words around those."""
        text, excerpts = passage.source, None
        match [self._fields[keys].form for keys in wanted]:
            case [Items(item)] if self._visits and not self._is_other_kind and wants_name(passage, item):
                excerpts = glossary_of(passage.document).excerpts(passage.text)
                text = "\n".join(passage.text[start:end] for start, end in excerpts)
        # The more passages there are, the likelier it is that one offers a wrong item by chance.
        prior = -_LATER * math.log(min(len(self._passages), 10)) if self._visits else 0.0
        asker = Asker(
            self.assignment.about(text, is_bare=len(passage.document) > SHORT), self.assignment.backend.tokenizer
        )
        return Inquiry(asker, passage, self.assignment.prompt.about_names, prior, excerpts, self._is_second_look)

    def _note(self, visit: _Visit) -> None:
        self._visits[visit.passage] = visit
        for keys, options in visit.answers.options.items():
            priors, pool = self._priors[keys], self._answers.options[keys]
            pool += [replace(option, odds=option.odds + priors[visit.passage]) for option in options]
            pool.sort(key=lambda option: -option.odds)
            rival = max((priors[index] for index in self._unread[keys]), default=0.0)
            if pool and pool[0].odds > _FOUND and rival <= max(priors[index] for index in self._visits):
                self._unread[keys].clear()

    def _tree(self, draft: RecordDraft, is_cut: bool) -> Tree:
        tree, lacking = put_together(self._record, draft)
        if lacking and is_cut:
            self._close(list(lacking.values()))
            draft.values |= self._answers.written
            tree, lacking = put_together(self._record, draft)
        if lacking or tree is None:
            raise missing(list(lacking) or [""], self._record.key if self._is_other_kind else "")
        for _, leaf in leaves(tree) if is_cut else ():
            leaf.confidence *= not leaf.is_absent
        return tree

    def _join(self, parts: list[Answers]) -> None:
        for keys in self._everywhere:
            one = self._fields[keys]
            if isinstance(one.form, Items):
                is_set = one.form.item.is_string or isinstance(one.form.item.form, Label)
                self._answers.items[keys] = joined([part.items[keys] for part in parts], is_set=is_set)
                self._answers.passed_over[keys] = [it for part in parts for it in part.passed_over[keys]]
            elif trees := [part.written[keys] for part in parts if keys in part.written]:
                self._answers.written[keys] = merge(trees, partial(self._fits, one)) if trees[1:] else trees[0]

    def _fits(self, one: Field, tree: Tree) -> bool:
        template = self._passages[0].template
        return from_node(template.fill({blank: blank.node for blank in template.blanks}, one.node)).matches(dumps(tree))

    def _close(self, lacking: list[Field]) -> None:
        """A limit closes a record into a valid one, as it does any output."""
        for keys, one in self._fields.items():
            for passage in self._passages if one in lacking else ():
                if text := passage.shortest(passage.template.fill(passage.values(), one.node)):
                    locate(tree := unsure(text), passage)
                    self._answers.written[keys] = tree
                    break


def _may_hold(passage: Passage, one: Field) -> bool:
    return not one.blanks or any(not blank.kind or passage.offers(blank) for blank in one.blanks)
