"""One extraction over many records, from the inputs to the output. It can be killed at any moment, and resumed."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from structgen.backends.llamacpp import hub
from structgen.constraints.grammar import Grammar
from structgen.documents.encodings import Notify
from structgen.documents.inputs import InputOptions, Inputs
from structgen.model import Model
from structgen.runs.destination import Destination, Run
from structgen.runs.earlier_models import earlier_model, fingerprint
from structgen.runs.journal import journal_path
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Extractor, extract_outcomes, with_outcomes
from structgen.runs.reuse import recalling


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """What to extract. `model` holds the arguments of `Model`, and `options` those of `extract_many`.

    `schema_options` and `sampling` are as the user gave them, and `referenced` holds the schemas that the grammar's own
    refers to. `ray` is the number of actors and the GPUs of each, either of which may be `None`. With the
    model's `fingerprint`, its file is not needed until there is work for it.
    """

    grammar: Grammar
    model: dict[str, Any]
    options: dict[str, Any]
    schema_options: dict[str, Any]
    sampling: dict[str, Any]
    referenced: Sequence[Any]
    ray: tuple[int | None, float | None] | None
    fingerprint: str | None = None

    def settings(self) -> dict[str, str]:
        """All that makes one run's results unlike another's. Journals store these names, and refusals quote them."""
        return {
            "schema": _spelled([self.grammar.schema, sorted(map(_spelled, self.referenced)), self.schema_options]),
            "model": self.fingerprint or fingerprint(hub.pull(self.model.get("source"))),
            "chat template": self.model.get("chat_template", ""),
            "choice of --verbatim": _spelled(self.options.get("verbatim", False)),
            "text for --instructions": self.options.get("instructions") or "",
            "set of --examples": _spelled(self.options.get("examples", [])),
            "choice of sampling": _spelled(self.sampling),
            "choice of --think": _spelled(self.options.get("think", False)),
        }

    def as_begun(self, output: Path | None) -> RunSpec | None:
        """With the model that `output` was made with, if its name stood for that one in an earlier release."""
        found = earlier_model(self.model.get("source"), output) if output else None
        return found and replace(self, model=self.model | {"source": found[0]}, fingerprint=found[1])

    @contextmanager
    def extractor(self) -> Iterator[Extractor]:
        if self.ray:
            from structgen.runs.ray import ray_extractor  # It needs an extra.

            with ray_extractor(self.model, self.grammar, self.options, *self.ray) as extract:
                yield extract
        else:
            with Model(**self.model) as model:
                yield partial(extract_outcomes, model, output=self.grammar, **self.options)


@contextmanager
def open_run(
    spec: RunSpec,
    files: Sequence[str],
    reading: InputOptions,
    destination: Destination,
    *,
    reuse: Path | None,
    notify: Notify,
) -> Iterator[Run]:
    """Checks the inputs and any earlier run, and loads the model if there is work left. Nothing is written yet.

    `reuse` is an earlier output, whose unchanged records are not extracted again.
    """
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="structgen-")))
        own = [*destination.files, *([reuse, journal_path(reuse)] if reuse else [])]
        inputs = Inputs(files, reading, scratch=scratch, own=own, notify=notify)
        is_open = bool(spec.schema_options.get("additional_properties"))
        layout = Layout(inputs.columns, spec.grammar.schema, is_open=is_open)
        for name, new_name in layout.renamed.items():
            notify(f"the column {name!r} is taken, so the extracted one is named {new_name!r}.")
        claim = partial(destination.claim, inputs, layout, scratch=scratch, notify=notify)
        if begun := spec.as_begun(destination.path):
            with claim(begun.settings()) as run:
                begun = begun if run.is_continued else None
        if begun := begun or spec.as_begun(reuse):
            notify(f"using {begun.model['source']}, which the earlier records were extracted with.")
            spec = begun
        run = stack.enter_context(claim(settings := spec.settings()))
        recall = stack.enter_context(recalling(reuse, settings)) if reuse else None
        if (done := sum(1 for _ in run.finished())) < len(inputs):
            if done:
                notify(f"resuming {destination.path} after {done:,} of {len(inputs):,} records.")
            extract = stack.enter_context(spec.extractor())
            run.remaining = stack.enter_context(closing(with_outcomes(inputs, extract, start=done, recall=recall)))
        yield run


def _spelled(value: Any) -> str:
    return json.dumps(value, default=str)
