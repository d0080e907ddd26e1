"""One extraction over many records, from the inputs to the output. It can be killed at any moment, and resumed."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from structgen._internal.files import identity
from structgen.backends.llamacpp import hub
from structgen.constraints.grammar import Grammar
from structgen.documents.encodings import Notify
from structgen.documents.inputs import InputOptions, Inputs
from structgen.errors import Option, OptionError, OutputError
from structgen.extraction.options import grounding_options
from structgen.model import Model, identity_of
from structgen.runs.destination import Destination, Run
from structgen.runs.earlier_models import earlier_model, fingerprint
from structgen.runs.journal import Journal, journal_path
from structgen.runs.layout import BOXES, Layout
from structgen.runs.outcomes import Extractor, extract_outcomes, with_outcomes
from structgen.runs.reuse import EarlierOutcomes
from structgen.runs.typed_values import speller_of

_VERBATIM = "choice of --verbatim"


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """What to extract. `model` is a `Model` or the arguments of one, and `options` are those of `extract_many`.

    `schema_options` and `sampling` are as the user gave them, and `referenced` holds the schemas that the grammar's own
    refers to. `ray` is the number of actors and the GPUs of each, either of which may be `None`. With the
    model's `fingerprint`, its file is not needed until there is work for it. `recorded_schema` is the earlier form of a
    bundled schema, by which a journal knows it.
    """

    grammar: Grammar
    model: Model | dict[str, Any]
    options: dict[str, Any]
    schema_options: dict[str, Any]
    sampling: dict[str, Any]
    referenced: Sequence[Any] = ()
    ray: tuple[int | None, float | None] | None = None
    fingerprint: str | None = None
    recorded_schema: Any = None

    @property
    def source(self) -> str | None:
        return None if isinstance(self.model, Model) else self.model.get("source")

    def settings(self) -> dict[str, str]:
        """All that makes one run's results unlike another's. Journals store these names, and refusals quote them."""
        if isinstance(self.model, Model):
            file, template = identity_of(self.model)
        else:
            file, template = self.fingerprint or hub.pull(self.source), self.model.get("chat_template", "")
        verbatim, locale, today = grounding_options(self.options)
        return {
            "schema": self._schema_setting(self.recorded_schema or self.grammar.schema),
            "model": fingerprint(file) if isinstance(file, Path) else file,
            "chat template": template,
            _VERBATIM: _spelled(verbatim),
            "text for --instructions": self.options.get("instructions") or "",
            "set of --examples": _spelled(self.options.get("examples", [])),
            "choice of sampling": _spelled(self.sampling),
            "choice of --think": _spelled(self.options.get("think", False)),
            "choice of --locale": locale or "",
            "choice of --today": str(today or ""),
        }

    def as_begun(self, output: Path | None) -> RunSpec:
        """With the defaults that `output` was made with: the model that its name stood for then, and free values."""
        if output is None:
            return self
        spec = self
        with suppress(OutputError):  # Whoever needs the journal says what is wrong with it.
            journal, first = Journal.of(output), _first_form(self.grammar.schema)
            if self.options.get("verbatim") is None and journal.has_setting(_VERBATIM, "false"):
                spec = replace(spec, options=self.options | {"verbatim": False})
            if first and journal.has_setting("schema", self._schema_setting(first)):
                spec = replace(spec, recorded_schema=first)
        if isinstance(self.model, Model) or not (found := earlier_model(self.source, output)):
            return spec
        return replace(spec, model=self.model | {"source": found[0]}, fingerprint=found[1])

    def _schema_setting(self, schema: Any) -> str:
        return _spelled([schema, sorted(map(_spelled, self.referenced)), self.schema_options])

    def layout(self, inputs: Inputs, begun_in: Path | None = None) -> Layout:
        """With the optional columns of the output `begun_in`, if there is one, and else with all that apply."""
        speller = speller_of(self.grammar)
        schema, unlisted = (speller.schema, speller.unlisted) if speller else (self.grammar.schema, [])
        optional: Sequence[str] = [*unlisted, *[BOXES] * inputs.may_have_pages]
        with suppress(OutputError):  # Whoever needs the journal says what is wrong with it.
            optional = Journal.of(begun_in).optional if begun_in else optional
        is_open = bool(self.schema_options.get("additional_properties"))
        return Layout(inputs.columns, schema, is_open=is_open, optional=optional, unlisted=unlisted)

    @contextmanager
    def extractor(self) -> Iterator[Extractor]:
        if self.ray and not isinstance(self.model, Model):
            from structgen.runs.ray import ray_extractor  # It needs an extra.

            with ray_extractor(self.model, self.grammar, self.options, *self.ray) as extract:
                yield extract
        else:
            with nullcontext(self.model) if isinstance(self.model, Model) else Model(**self.model) as model:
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
    if reuse and not reuse.name:
        raise OptionError(Option("reuse"), f" takes an earlier output, not the folder {reuse}.")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="structgen-")))
        own = [*destination.files, *([reuse, journal_path(reuse)] if reuse else [])]
        inputs = Inputs(files, reading, scratch=scratch, own=own, notify=notify)
        earlier = stack.enter_context(closing(EarlierOutcomes(spec.grammar)))
        # The run that is reused has no other copy if this one replaces it.
        is_replaced = bool(reuse and destination.path and identity(reuse) == identity(destination.path))
        spares = earlier if is_replaced else ()
        claim = partial(destination.claim, inputs, scratch=scratch, notify=notify, spares=spares)
        # A run is finished with the model and the columns that it was begun with.
        begun, layout = spec.as_begun(destination.path), spec.layout(inputs, begun_in=destination.path)
        claimed = stack.enter_context(ExitStack())
        run = claimed.enter_context(claim(layout, begun.settings()))
        if not run.is_continued:
            claimed_for = begun, layout.optional
            begun, layout = spec.as_begun(reuse), spec.layout(inputs)
            if (begun, layout.optional) != claimed_for:
                claimed.close()
                run = claimed.enter_context(claim(layout, begun.settings()))
        if begun.model != spec.model:
            notify(f"using {begun.source}, which the earlier records were extracted with.")
        if begun.options.get("verbatim") != spec.options.get("verbatim"):
            notify("values need not come from the text, as with the earlier records (--no-verbatim).")
        spec = begun
        for name, new_name in layout.renamed.items():
            notify(f"the column {name!r} is taken, so the extracted one is named {new_name!r}.")
        if reuse:
            earlier.add_run(reuse, spec.settings())
        earlier.add(() if is_replaced else run.spares())
        recall = earlier.recall if any(earlier) else None
        if (done := sum(1 for _ in run.finished())) < len(inputs):
            if done:
                notify(f"resuming {destination.path} after {done:,} of {len(inputs):,} records.")
            extract = stack.enter_context(spec.extractor())
            run.remaining = stack.enter_context(closing(with_outcomes(inputs, extract, start=done, recall=recall)))
        yield run


def _first_form(schema: Any) -> Any:
    """That of a bundled schema in the first release. Today's form has the same fields, and accepts all that it did."""
    firsts = json.loads(resources.files(__package__).joinpath("first_schemas.json").read_text())
    title = schema.get("title") if isinstance(schema, dict) else None
    same = (
        first for name, first in firsts.items() if first["title"] == title and Grammar.builtin(name).schema == schema
    )
    return next(same, None)


def _spelled(value: Any) -> str:
    return json.dumps(value, default=str)
