"""What a run extracts, with which model, and how a journal knows that again."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from structgen._internal.files import fingerprint
from structgen.backends.llamacpp import hub
from structgen.constraints.grammar import Grammar
from structgen.documents.inputs import Inputs
from structgen.errors import OutputError
from structgen.extraction.options import grounding_options
from structgen.model import Model, identity_of
from structgen.runs.earlier_models import earlier_model
from structgen.runs.journal import Journal
from structgen.runs.layout import BOXES, Layout
from structgen.runs.outcomes import Extractor, extract_outcomes
from structgen.runs.run_examples import RunExamples, with_learned
from structgen.runs.typed_values import speller_of

_VERBATIM = "choice of --verbatim"
_EXAMPLES = "set of --examples"


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """What to extract. `model` is a `Model` or the arguments of one, and `options` are those of `extract_many`
    but for the `examples`.

    `schema_options` and `sampling` are as the user gave them, and `referenced` holds the schemas that the grammar's own
    refers to. `ray` is the number of actors and the GPUs of each, either of which may be `None`. With the model's
    `fingerprint`, its file is not needed until there is work for it. `recorded_schema` and `recorded_examples` are
    earlier forms, by which a journal knows a bundled schema and the examples. `notify` is told how learning goes.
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
    examples: RunExamples = field(default_factory=RunExamples)
    recorded_examples: str | None = None
    notify: Callable[[str], None] = lambda note: None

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
            "schema": schema_setting(self.recorded_schema or self.grammar.schema, self.referenced, self.schema_options),
            "model": fingerprint(file) if isinstance(file, Path) else file,
            "chat template": template,
            _VERBATIM: _spelled(verbatim),
            "text for --instructions": self.options.get("instructions") or "",
            _EXAMPLES: self.recorded_examples or self.examples.setting,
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
            journal = Journal.of(output)
            if self.options.get("verbatim") is None and journal.has_setting(_VERBATIM, "false"):
                spec = replace(spec, options=self.options | {"verbatim": False})
            if first := first_form(self.grammar.schema, self.referenced, self.schema_options, journal):
                spec = replace(spec, recorded_schema=first)
            if self.examples.given and not journal.has_setting(_EXAMPLES, self.examples.setting):
                earlier = self.examples.earlier_setting()
                if earlier and journal.has_setting(_EXAMPLES, earlier):
                    spec = replace(spec, recorded_examples=earlier)
        if isinstance(self.model, Model) or not (found := earlier_model(self.source, output)):
            return spec
        return replace(spec, model=self.model | {"source": found[0]}, fingerprint=found[1])

    def layout(self, inputs: Inputs, begun_in: Path | None = None) -> Layout:
        """With the optional columns of the output `begun_in`, if there is one, and else with all that apply."""
        optional = None
        with suppress(OutputError):  # Whoever needs the journal says what is wrong with it.
            optional = Journal.of(begun_in).optional if begun_in else None
        return layout_of(self.grammar, self.schema_options, inputs, optional)

    @contextmanager
    def extractor(self) -> Iterator[Extractor]:
        options = self.options | {"examples": self.examples.option}
        if self.ray and not isinstance(self.model, Model):
            from structgen.runs.ray import ray_extractor  # It needs an extra.

            if count := len(self.examples.given):
                self.notify(
                    f"each machine learns from the {count:,} examples before its first record, unless it has already."
                )
            with ray_extractor(self.model, self.grammar, options, *self.ray) as extract:
                yield extract
        else:
            with nullcontext(self.model) if isinstance(self.model, Model) else Model(**self.model) as model:
                options = with_learned(model, self.grammar, options, self.notify)
                yield partial(extract_outcomes, model, output=self.grammar, **options)


def schema_setting(schema: Any, referenced: Sequence[Any], schema_options: dict[str, Any]) -> str:
    return _spelled([schema, sorted(map(_spelled, referenced)), schema_options])


def layout_of(
    grammar: Grammar, schema_options: dict[str, Any], inputs: Inputs, optional: Sequence[str] | None
) -> Layout:
    speller = speller_of(grammar)
    schema, unlisted = (speller.schema, speller.unlisted) if speller else (grammar.schema, [])
    optional = [*unlisted, *[BOXES] * inputs.may_have_pages] if optional is None else optional
    is_open = bool(schema_options.get("additional_properties"))
    return Layout(inputs.columns, schema, is_open=is_open, optional=optional, unlisted=unlisted)


def first_form(schema: Any, referenced: Sequence[Any], schema_options: dict[str, Any], journal: Journal) -> Any:
    """That of a bundled schema in the first release, if the journal knows it so.

    Today's form has the same fields, and accepts all that it did.
    """
    firsts = json.loads(resources.files(__package__).joinpath("first_schemas.json").read_text())
    title = schema.get("title") if isinstance(schema, dict) else None
    same = (
        first for name, first in firsts.items() if first["title"] == title and Grammar.builtin(name).schema == schema
    )
    return next(
        (it for it in same if journal.has_setting("schema", schema_setting(it, referenced, schema_options))), None
    )


def _spelled(value: Any) -> str:
    return json.dumps(value, default=str)
