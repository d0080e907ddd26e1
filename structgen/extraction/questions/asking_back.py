"""Turns the question round: given some words of a short text, which field are they?

Each field that is asked for takes the nearest thing to its value, so that `city` claims a country. Only this question
has the fields compared with one another.
"""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from structgen.extraction.forms import Keys
from structgen.extraction.questions.inquiry import Inquiry, Proposal
from structgen.extraction.words import name_words
from structgen.requests import Steps
from structgen.sampling.samplers import Logits

_LONGEST_TEXT = 500  # characters. The text is read again for this, and in a longer one labels do the same work.
_NOTHING = "N/A"
_MOST_ASKED = 5
_WORTH_ASKING = -1.0  # odds
_JSON_WEIGHT = 0.1
_PROSE_WEIGHT = 0.35
_BIAS_WEIGHT = 0.5
_BEST_FIT = 0.25
_UNASKED = -1.1


def asked_back(inquiry: Inquiry, strings: dict[Keys, list[Proposal]]) -> Steps[dict[Keys, list[Proposal]]]:
    """The options of the string fields, each with lower odds if its words suit another field better."""
    ranked = sorted((option for some in strings.values() for option in some), key=lambda option: -option.odds)
    asked = list(dict.fromkeys(option.words for option in ranked if option.odds > _WORTH_ASKING))[:_MOST_ASKED]
    if len(strings) < 2 or not asked or len(inquiry.passage.text) > _LONGEST_TEXT:
        return strings
    keys = [keys[-1] for keys in strings]
    heads = [f'"{words}" is the value of "' for words in [*asked, _NOTHING]]
    as_json = _fits((yield from inquiry.asker.next_tokens(heads, keys)))
    prose = yield from in_prose(inquiry, asked, keys, "the")
    if as_json is None or prose is None:
        return strings
    table = _JSON_WEIGHT * as_json + _PROSE_WEIGHT * prose + _BEST_FIT
    weighed = {}
    for column, (field, options) in enumerate(strings.items()):
        fit = dict(zip(asked, table[:, column].tolist(), strict=True))
        changed = (replace(it, odds=it.odds + fit.get(it.words, _UNASKED)) for it in options)
        weighed[field] = sorted(changed, key=lambda option: -option.odds)
    return weighed


def in_prose(inquiry: Inquiry, asked: list[str], keys: list[str], article: str) -> Steps[Logits | None]:
    """For each of `asked`, how well each key ends a sentence about it. A long text gets no answer."""
    if not asked or len(text := inquiry.passage.text) > _LONGEST_TEXT:
        return None
    heads = [f' "{text}"\nIn this text, "{words}" is {article}' for words in [*asked, _NOTHING]]
    names = [f" {' '.join(map(_singular, name_words(key)))}" for key in keys]
    return _fits((yield from inquiry.asker.raw("Text:").next_tokens(heads, names)))


def _fits(rows: list[list[float]]) -> Logits | None:
    """How far each field is behind the best for each row, less the bias that the last row, without words, shows."""
    if not np.isfinite(rows).all():  # The time limit has come.
        return None
    table: Logits = np.array(rows[:-1]) - _BIAS_WEIGHT * np.array(rows[-1])
    table -= table.max(axis=1, keepdims=True)
    return table


def _singular(word: str) -> str:
    """Lists have plural keys. Only a word's first token counts here, so the rule may be rough."""
    return "person" if word == "people" else re.sub(r"(?<![su])s$", "", re.sub(r"(?<!mov)ies$", "y", word))
