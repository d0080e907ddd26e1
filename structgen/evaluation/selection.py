"""Which labelled documents may be scored, so that none is scored with itself as an example."""

from __future__ import annotations

from collections.abc import Container, Sequence, Set

from structgen.documents.encodings import Notify
from structgen.errors import InputError, Option, OptionError
from structgen.evaluation.stored import StoredOutput
from structgen.extraction.examples.equality import text_key
from structgen.extraction.examples.example import Example

_FOLDS = 5
_FEW = 20

Labelled = dict[str, Example]


def by_key(labels: Sequence[Example]) -> Labelled:
    """By `text_key`, and without those that label nothing."""
    if not (documents := {text_key(example.text): example for example in labels if example.value != {}}):
        raise InputError("There is no labelled document to score.")
    return documents


def for_outputs(documents: Labelled, outputs: Sequence[StoredOutput], notify: Notify) -> Labelled:
    """What one output rules out is left out of all, so that the columns stay comparable."""
    for output in outputs:
        documents = _without(documents, output.corrected, f"corrected in the review of {output.name}", notify)
        documents = _without(documents, output.examples, f"that {output.name} had as examples", notify)
        documents = _without(documents, documents.keys() - output.outcomes, f"that {output.name} lacks", notify)
    return documents


def in_folds(documents: Labelled, examples: Set[str], folds: int | None, notify: Notify) -> list[Labelled]:
    """Each fold is to be extracted without those of the `examples` that it holds. One fold holds none of them."""
    if folds is None:
        unseen = len(documents.keys() - examples)
        if unseen >= min(_FEW, len(documents) / 5) or len(documents) == 1:
            return [_without(documents, examples, "that the examples have too", notify)]
        folds = min(_FOLDS, len(documents))
        notify(f"{len(documents) - unseen:,} of the {len(documents):,} labelled documents are among the examples.")
    if folds > len(documents):
        raise OptionError(Option("folds"), f" is {folds:,}, which is more than the {_count(len(documents))} to score.")
    notify(f"cross-validating in {folds:,} folds: each is extracted with examples from outside it.")
    keys = sorted(documents)  # They are digests, so this is a shuffle that is the same in every run.
    return [{key: documents[key] for key in keys[start::folds]} for start in range(folds)]


def _without(documents: Labelled, keys: Container[str], reason: str, notify: Notify) -> Labelled:
    if not (kept := {key: document for key, document in documents.items() if key not in keys}):
        raise InputError(f"Nothing is left to score without the {_count(len(documents))} {reason}. Label others too.")
    if len(kept) < len(documents):
        notify(f"left out {_count(len(documents) - len(kept))} {reason}.")
    return kept


def _count(documents: int) -> str:
    return f"{documents:,} document{'s' * (documents != 1)}"
