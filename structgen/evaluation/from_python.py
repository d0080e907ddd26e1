"""`evaluate`: what `structgen eval` does, as a function."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from structgen._internal.arguments import check_path, check_type, shown
from structgen.constraints.outputs import compile_output
from structgen.errors import Option, OptionError
from structgen.evaluation.evaluation import Evaluation
from structgen.evaluation.study import Entrant, Study, StudySpec
from structgen.extraction import ExtractOptions
from structgen.model import Model


def evaluate(
    labels: object,
    output: object,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    compare: Mapping[str, Mapping[str, Any]] | None = None,
    outputs: Iterable[str | os.PathLike[str]] = (),
    column: str | None = None,
    baseline: bool | None = None,
    folds: int | None = None,
    precision: float = 0.98,
    notify: Callable[[str], None] | None = None,
    **options: Unpack[ExtractOptions],
) -> Evaluation:
    """Extracts `output`, a type or a JSON Schema, from labelled documents, and scores the records against the labels.

    - `labels` is anything that `examples` takes. `column` names a table's column of texts.
    - `model` is a `Model` or the name of one, and `options` are those of `Model.extract_many`.
    - `compare` names several runs, each with the `model` and the options in which it differs, as in `{"small": {},
      "large": {"model": "large.gguf"}}`. Each becomes a column of the result.
    - `outputs` are files that `extract_files` wrote, to score as they are. Documents are matched by their text.
    - `baseline` adds a run without the examples. That is the default if nothing else is compared.
    - `folds` cross-validates, with the labels as examples.
    - `precision` is the share that must be right among the values that you accept without a check.
    - `notify` is called with each note as it arises. Progress is shown if standard error is a terminal.

    A document that is among the examples is not scored. If that would leave fewer than 20 documents and under a fifth
    of them, all are cross-validated in five folds.

    >>> evaluation = evaluate([("Ada died at 36.", {"age": 36})], Person, model=model)
    >>> evaluation.fields["age"].labelled
    1
    """
    is_one = isinstance(outputs, str | bytes | os.PathLike) or not isinstance(outputs, Iterable)
    paths = [Path(check_path("outputs", path)) for path in ([outputs] if is_one else outputs)]
    if compare is not None and not (compare and isinstance(compare, Mapping)):
        raise OptionError(Option("compare"), f" must map each column's name to its options, not {shown(compare)}")
    if notify is not None and not callable(notify):
        raise OptionError(Option("notify"), f" must be a function, not {shown(notify)}")
    shared = {"model": model, **options}
    if paths and not (compare or folds) and model is None and options.get("examples") is None:
        for name in options.keys() - {"locale", "examples"}:
            raise OptionError(Option(name), " does not apply to ", Option("outputs"), ". Name a model to run too.")
        entrants = []
    else:
        entrants = [_entrant(name, shared, own) for name, own in (compare or {_name_of(model): {}}).items()]
    spec = StudySpec(
        grammar=compile_output(output, whitespace="spaced"),
        entrants=entrants,
        outputs=paths,
        locale=options.get("locale"),
        column=column,
        folds=folds,
        baseline=None if baseline is None else check_type("baseline", baseline, bool),
        precision=precision,
    )
    return Study(labels, spec, notify or (lambda note: None)).run()


def _entrant(name: object, shared: Mapping[str, Any], own: object) -> Entrant:
    if not isinstance(name, str) or not isinstance(own, Mapping):
        raise OptionError(Option("compare"), f" must map names to options, not {shown(name)} to {shown(own)}")
    model = (options := {**shared, **own}).pop("model")
    for unknown in options.keys() - ExtractOptions.__annotations__.keys():
        raise OptionError(f"there is no option {unknown}" + f", which {name!r} has" * (unknown in own), option=unknown)
    if not isinstance(model, Model):
        model = {"source": None if model is None else check_path("model", model)}
    return Entrant(name, model, options)


def _name_of(model: object) -> str:
    return "model" if model is None or isinstance(model, Model) else check_path("model", model)
