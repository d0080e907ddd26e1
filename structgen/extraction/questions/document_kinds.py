"""Whether a text is a bill at all, where a schema's title says that it is one.

Asked for an invoice's total, a small model offers whatever sum a letter mentions, and looks no less sure. But it does
know a letter from an invoice, if nothing in the prompt has put invoices into its head.
"""

from __future__ import annotations

import re

import numpy as np

from structgen.extraction.forms import Field
from structgen.extraction.questions.inquiry import Inquiry
from structgen.extraction.words import name_words, stems
from structgen.requests import Probe, Steps

# Only bills are told apart. A piece of a contract or of a report often says too little about what it is.
_NAMES = ("invoice", "receipt", "bill")
_HEADINGS = "|".join([*_NAMES, "rechnung", "quittung", "factur", "fattura", "factuur", "faktura", "fatura", "recibo"])
_OPENING = 450  # characters
_LEAST = -4.4  # the log-probability of the kind's names
_LONGEST_HEADING = 6  # words
_LONGEST_LABEL = 3


def is_other_kind(inquiry: Inquiry, record: Field) -> Steps[bool]:
    """`inquiry` is about a document's first passage. The model is asked only if the text does not say what it is."""
    is_bill = any(word in _NAMES for word in name_words(record.key)[-1:])
    if not is_bill or _has_heading(inquiry) or _has_form_field(inquiry, record):
        return False
    asker = inquiry.asker.raw("Text:")
    watched = {asker.encode(f" {spelling}")[0] for name in _NAMES for spelling in (name, name.capitalize())}
    probe = Probe(asker.encode(f' "{inquiry.passage.source[:_OPENING]}"\nDocument type:'))
    [[row]] = yield from asker.probe([probe], [*watched])
    return bool(-np.inf < np.logaddexp.reduce(row) < _LEAST)


def _has_heading(inquiry: Inquiry) -> bool:
    """A short line that names the kind and is no sentence, or any line where a number follows the name."""
    text = inquiry.passage.text
    lines = (text[slice(*line)] for line in inquiry.passage.lines)
    short = [line for line in lines if len(line.split()) <= _LONGEST_HEADING and not line.endswith((".", "?", "!"))]
    is_numbered = re.search(rf"(?i)(?:{_HEADINGS})\w*\W{{1,3}}(?:(?:no|nr|number)\W{{1,3}})?[\w-]*\d", text)
    return bool(is_numbered) or any(re.search(rf"(?i){_HEADINGS}", line) for line in short)


def _has_form_field(inquiry: Inquiry, record: Field) -> bool:
    """Such as `Total: £80`, for a field that is called so."""
    keys = {stem for _, one in record.members() if "number" in one.kinds for stem in stems(one.key)}
    ends = {end for _, end in inquiry.passage.lines}
    for (start, end), _ in inquiry.passage.readings("number"):
        label = inquiry.passage.before(start)
        if len(label.split()) <= _LONGEST_LABEL and (":" in label or end in ends) and stems(label) & keys:
            return True
    return False
