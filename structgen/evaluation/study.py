"""Settles what is compared and on which documents, so that a fault shows before any model is loaded."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from structgen._internal.arguments import check_number
from structgen._internal.extras import require_learning
from structgen._internal.slow_steps import shown_if_slow
from structgen.backends.llamacpp import hub
from structgen.constraints.grammar import Grammar
from structgen.documents.inputs import InputOptions
from structgen.errors import Option, OptionError
from structgen.evaluation import selection
from structgen.evaluation.evaluation import Evaluation
from structgen.evaluation.scoring import TrialResult, labelled_fields, scorecards
from structgen.evaluation.stored import read_output, with_stored_scans
from structgen.evaluation.trials import Setup, Watch, at_a_terminal, run_trials
from structgen.extraction.examples.equality import text_key
from structgen.extraction.examples.example import Example
from structgen.extraction.learning.learned import as_learned, examples_of
from structgen.extraction.options import grounding_options
from structgen.extraction.template import template_of
from structgen.model import Model
from structgen.runs.run_examples import with_kept_options

_FEW_DOCUMENTS = 10


class Entrant(NamedTuple):
    """`model` is a `Model` or the arguments of one. `options` are those of `extract_many`, `examples` included."""

    name: str
    model: Model | dict[str, Any]
    options: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class StudySpec:
    """`locale` is the one that the labels are typed in. The others are as for `evaluate`."""

    grammar: Grammar
    entrants: Sequence[Entrant]
    outputs: Sequence[Path]
    locale: str | None
    column: str | None
    folds: int | None
    baseline: bool | None
    precision: float


class Study:
    def __init__(self, labels: object, spec: StudySpec, notify: Callable[[str], None]) -> None:
        require_learning("Evaluation")
        self._spec, self._notify, self._notes = spec, notify, list[str]()
        if check_number("precision", spec.precision, float, 0, 1) in (0, 1):
            raise OptionError(Option("precision"), " must be above 0 and below 1, since no sample proves certainty.")
        InputOptions(column=spec.column)  # It refuses what is no name.
        folds = None if spec.folds is None else check_number("folds", spec.folds, int, 2)
        for options in [{"locale": spec.locale}, *(entrant.options for entrant in spec.entrants)]:
            template_of(spec.grammar, grounding_options(options)[0])  # It refuses a regex or a grammar.
        self._read: list[tuple[object, Sequence[Example]]] = []
        labelled = selection.by_key(with_stored_scans(self._examples_of(labels, "labels"), labels))
        self._outputs = [read_output(path, labelled) for path in spec.outputs]
        self._setups = list(self._with_baselines([self._setup(it, labelled) for it in spec.entrants]))
        names = [output.name for output in self._outputs] + [setup.name for setup in self._setups]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise OptionError(f"{repeated[0]} is given twice, and would be compared with itself.")
        examples = {text_key(example.text) for setup in self._setups for example in setup.examples}
        documents = selection.for_outputs(labelled, self._outputs, self._note)
        self._folds = selection.in_folds(documents, examples, folds, self._note)
        self._documents = {key: it for key, it in documents.items() if any(key in fold for fold in self._folds)}
        if len(self._documents) < _FEW_DOCUMENTS:
            self._note(f"with fewer than {_FEW_DOCUMENTS} documents, even the intervals are rough.")

    @property
    def fields(self) -> list[str]:
        return list(labelled_fields(list(self._documents.values())))

    def run(self, watch: Watch = at_a_terminal) -> Evaluation:
        spec, keys = self._spec, self._documents.keys()
        for setup in self._setups[1:]:  # A mistyped name must not cost the runs before it.
            if isinstance(setup.model, dict):
                hub.pull(setup.model.get("source"))
        trials = [TrialResult(output.name, [output.outcomes[key] for key in keys]) for output in self._outputs]
        for trial in run_trials(self._setups, self._folds, spec.grammar, self._notify, watch):
            outcomes = dict(zip((key for fold in self._folds for key in fold), trial.outcomes, strict=True))
            trials.append(replace(trial, outcomes=[outcomes[key] for key in keys]))
        with shown_if_slow("Scoring the records"):
            cards = scorecards(list(self._documents.values()), trials, precision=spec.precision, locale=spec.locale)
        return Evaluation(len(keys), tuple(cards), tuple(self._notes))

    def _note(self, text: str) -> None:
        self._notes.append(text)
        self._notify(text)

    def _examples_of(self, source: object, option: str) -> Sequence[Example]:
        """Each source is read once, since it may be an iterator, or name many scans."""
        for earlier, examples in self._read:
            if earlier is source or (isinstance(source, str | Path) and earlier == source):
                return examples
        spec = self._spec
        examples = examples_of(
            source, spec.grammar, locale=spec.locale, column=spec.column, notify=self._note, option=option
        )
        self._read.append((source, examples))
        return examples

    def _setup(self, entrant: Entrant, labelled: selection.Labelled) -> Setup:
        options = dict(entrant.options)
        source = options.pop("examples", None)
        options = with_kept_options(options, learned := as_learned(source))
        examples = () if source is None else self._examples_of(source, "examples")
        if self._spec.folds and (source is None or examples):
            known = {text_key(example.text) for example in examples}
            examples = [*examples, *(document for key, document in labelled.items() if key not in known)]
            learned = None
        return Setup(entrant.name, entrant.model, options, examples, learned)

    def _with_baselines(self, setups: Sequence[Setup]) -> Iterator[Setup]:
        is_alone = len(setups) + len(self._outputs) == 1
        if self._spec.baseline and not any(setup.examples for setup in setups):
            raise OptionError(Option("baseline"), " needs ", Option("examples"), " or ", Option("folds"), ".")
        for setup in setups:
            if setup.examples and (is_alone if self._spec.baseline is None else self._spec.baseline):
                prefix = "" if is_alone else f"{setup.name} "
                yield Setup(f"{prefix}without examples", setup.model, setup.options)
                yield replace(setup, name=f"{prefix}with examples")
            else:
                yield setup
