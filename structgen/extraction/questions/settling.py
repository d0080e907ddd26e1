"""From each field's options to one record. Fields compete for their spans, and one that is left with none is absent."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from structgen.errors import json_pointer
from structgen.extraction.confidence import chance
from structgen.extraction.forms import Field, Grounded, Group, Items, Keys
from structgen.extraction.merge import unique
from structgen.extraction.questions.inquiry import Proposal
from structgen.extraction.values import Leaf, RecordDraft, Span, Tree, leaves, overlap

_NEEDED = -2.5  # The least odds of a required field, since its schema says that it is there.
_SHARED = 2.2  # With these odds a string may lie within another field's, as a surname does in a full name.


@dataclass
class Answers:
    """By the keys of each field: its options, or the items of its list, or the value that the model wrote for it.

    `passed_over` has what was left out of a list.
    """

    options: dict[Keys, list[Proposal]] = field(default_factory=dict)
    items: dict[Keys, list[Tree]] = field(default_factory=dict)
    passed_over: dict[Keys, list[Proposal]] = field(default_factory=dict)
    written: dict[Keys, Tree] = field(default_factory=dict)


class Assembly(NamedTuple):
    """`partial` lacks the required fields that are `missing`, which are given by JSON Pointer."""

    partial: Tree | None
    missing: dict[str, Field]

    @property
    def tree(self) -> Tree | None:
        return None if self.missing else self.partial


def item_of(option: Proposal) -> Leaf:
    return Leaf(option.json, option.weight * chance(option.odds), option.span, most=option.weight)


def assemble(record: Field, answers: Answers) -> Assembly:
    return put_together(record, draft_of(record, answers))


def draft_of(record: Field, answers: Answers) -> RecordDraft:
    fields, draft = dict(record.members()), RecordDraft({})
    chosen = settle(fields, answers.options)
    for keys, one in fields.items():
        if keys in answers.written:
            draft.values[keys] = answers.written[keys]
        elif isinstance(one.form, Items):
            missed = sorted(map(item_of, answers.passed_over.get(keys, [])), key=lambda leaf: -leaf.confidence)
            draft.values[keys] = answers.items.get(keys) or Leaf("[]", 1 - missed[0].confidence if missed else 1.0)
            draft.missed[keys] = [leaf for leaf in missed if leaf.json and isinstance(one.form.item.form, Grounded)]
        elif keys in answers.options:
            rivals = [it for other, it in chosen.items() if other != keys and fields[other].kinds & one.kinds]
            own = chosen.get(keys)
            options = [it if it is own else _contested(it, rivals) for it in answers.options[keys]]
            draft.values[keys] = _leaf(one, options, own)
    return draft


def put_together(record: Field, draft: RecordDraft) -> Assembly:
    values: dict[Keys, Tree | None] = dict(draft.values)
    for keys, one in record.members():
        if isinstance(one.form, Items) and (items := values.get(keys)):
            values[keys] = _listed(one.form, items) if isinstance(items, list) else None if one.form.least else items
    return _build(record, (), values)


def settle(fields: dict[Keys, Field], options: dict[Keys, list[Proposal]]) -> dict[Keys, Proposal]:
    """The likeliest options take their spans first. Only fields of one kind compete, since a date may hold a time."""
    chosen: dict[Keys, Proposal] = {}
    ranked = sorted(((option, keys) for keys, some in options.items() for option in some), key=lambda it: -it[0].odds)
    for option, keys in ranked:
        one = fields[keys]
        if keys in chosen or option.odds <= _least_odds(one):
            continue
        taken = (it.span for other, it in chosen.items() if fields[other].kinds & one.kinds)
        rivals = [span for span in taken if span and option.span and overlap(span, option.span)]
        if not rivals or (one.is_string and option.odds > _SHARED and _is_part(option, rivals)):
            chosen[keys] = option
    for option, keys in ranked:
        if fields[keys].is_string and not fields[keys].may_lack and option.odds > 0:
            chosen.setdefault(keys, option)
    return chosen


def _least_odds(one: Field) -> float:
    """Words that meet the pattern of a required field are evidence enough."""
    if one.may_lack:
        return 0.0
    return -math.inf if one.is_string and all(blank.is_strict for blank in one.blanks) else _NEEDED


def _is_part(option: Proposal, rivals: list[Span]) -> bool:
    own = option.span
    return own is not None and all(own != span and span[0] <= own[0] and own[1] <= span[1] for span in rivals)


def _contested(option: Proposal, rivals: list[Proposal]) -> Proposal:
    """Words that another field has taken are the less likely here, the likelier they are there."""
    taken = (it.odds for it in rivals if it.span and option.span and overlap(it.span, option.span))
    return replace(option, odds=option.odds - max(taken, default=0.0))


def _leaf(one: Field, options: list[Proposal], chosen: Proposal | None) -> Leaf:
    """Each distinct value gets its share of the odds of all, with one share for a grounded field's absence."""
    best: dict[str, Proposal] = {}
    for option in [*filter(None, [chosen]), *options]:
        best.setdefault(option.json, option)
    may_be_absent = isinstance(one.form, Grounded)
    total = float(np.logaddexp.reduce([it.odds for it in best.values()], initial=0.0 if may_be_absent else -math.inf))
    found = [Leaf(it.json, min(math.exp(it.odds - total), it.weight), it.span, most=it.weight) for it in best.values()]
    null = [Leaf("null", math.exp(-total) if may_be_absent else 0.0)]
    first, *others = found + null * (one.is_nullable and may_be_absent) if chosen else null + found
    first.others = sorted(others, key=lambda leaf: -leaf.confidence)
    return first


def _listed(form: Items, items: list[Tree]) -> Tree | None:
    items = unique(items) if form.is_unique else items
    if form.most is not None:
        kept = sorted(items, key=lambda item: -max(leaf.confidence for _, leaf in leaves(item)))[: form.most]
        items = [item for item in items if any(item is other for other in kept)]
    return None if len(items) < form.least else items or Leaf("[]", 1.0)


def _build(one: Field, keys: Keys, values: dict[Keys, Tree | None]) -> Assembly:
    if not isinstance(one.form, Group):
        tree = values.get(keys)
        if tree is not None and (one.is_nullable or not (isinstance(tree, Leaf) and tree.json == "null")):
            return Assembly(tree, {})
        return _absent(one, {json_pointer(keys): one}, None)
    parts = {it.key: _build(it, (*keys, it.key), values) for it in one.form.fields}
    record: dict[str, Tree] = {key: part.partial for key, part in parts.items() if part.partial is not None}
    missing = {pointer: it for part in parts.values() for pointer, it in part.missing.items()}
    # A label always has a value, so it says nothing of whether its record is there.
    telling = [values.get(at) for at, it in one.members(keys) if isinstance(it.form, Grounded | Items)]
    is_empty = all(
        leaf.is_absent for _, leaf in leaves([it for it in telling if it is not None] if telling else record)
    )
    if missing or (keys and one.may_lack and is_empty):
        return _absent(one, missing, record)
    nulls = [values[at] for at, _ in one.members(keys) if isinstance(values.get(at), Leaf)]
    return Assembly(record or Leaf("{}", _absence([it for it in nulls if it is not None])), {})


def _absent(one: Field, missing: dict[str, Field], partial: Tree | None) -> Assembly:
    if not one.may_lack:
        return Assembly(partial, missing)
    return Assembly(Leaf("null", _absence(partial or [])) if one.is_nullable else None, {})


def _absence(parts: Tree) -> float:
    """A record is as likely to be missing as the least likely of its parts is."""
    return min((leaf.confidence if leaf.is_absent else 1 - leaf.confidence for _, leaf in leaves(parts)), default=1.0)
