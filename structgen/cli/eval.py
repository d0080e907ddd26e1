"""`structgen eval`: score extraction on labelled documents, and compare models, options or earlier outputs."""

from __future__ import annotations

import inspect
import math
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from structgen.backends.openai.address import with_bare_urls
from structgen.cli.constraint import ConstraintFlags
from structgen.cli.declaring import Command, Flags, integer, option, with_flags
from structgen.cli.exits import Status, note
from structgen.cli.extraction_flags import (
    DEFAULTS,
    HIDDEN,
    LABELS_HELP,
    ExamplesFlag,
    ExtractionFlags,
    LabelColumnFlag,
    read_schema,
)
from structgen.cli.flags import GenerationFlags, ModelFlags, SamplingFlags
from structgen.cli.progress import Tally
from structgen.cli.remote_flags import RemoteFlags
from structgen.cli.text_files import check_piped_once, show
from structgen.documents.records import Record, listing
from structgen.errors import OptionError
from structgen.evaluation.evaluation import Evaluation
from structgen.evaluation.report import check_report
from structgen.evaluation.study import Entrant, Study, StudySpec
from structgen.evaluation.summary import MISTAKES_SHOWN, summary
from structgen.model import Model, identity_of
from structgen.runs.outcomes import Outcome

_Groups = tuple[ExtractionFlags, ModelFlags, RemoteFlags, GenerationFlags, SamplingFlags]


def _with_many_models(command: Command) -> Command:
    """Lets `--model` be repeated, so that `ModelFlags.source` is a list."""
    signature = inspect.signature(command)
    declared = get_args(signature.parameters["source"].annotation)[1]
    declared.help += " Repeat it to compare."
    many = command.__annotations__["source"] = Annotated[list[str] | None, declared]
    parameters = [it.replace(annotation=many) if it.name == "source" else it for it in signature.parameters.values()]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return command


@_with_many_models
@with_flags(DEFAULTS, hidden=HIDDEN)
def eval(
    *,
    labels: Annotated[str, typer.Argument(metavar="LABELS", help=LABELS_HELP)],
    examples: ExamplesFlag = None,
    column: LabelColumnFlag = None,
    baseline: Annotated[
        bool | None, option("Also run without the examples.", default="yes, if nothing else is compared")
    ] = None,
    folds: Annotated[
        int | None, integer("Cross-validate, with the labels as examples.", default="5, if the labels are examples")
    ] = None,
    versus: Annotated[
        list[str] | None, option("Compare with a run that has these flags too. May be repeated.", metavar="FLAGS")
    ] = None,
    outputs: Annotated[
        list[Path] | None, option("Score a file that extract wrote. May be repeated.", "--output", metavar="FILE")
    ] = None,
    precision: Annotated[
        str, option("How much must be right of what you will not check.", default=0.98, metavar="SHARE")
    ] = "0.98",
    fail_under: Annotated[
        list[str] | None, option("Exit with 1 if the last column's F1 is lower. May be repeated.", metavar="[FIELD=]F1")
    ] = None,
    mistakes: Annotated[int | None, integer("How many mistakes to print.", default=MISTAKES_SHOWN, min=0)] = None,
    report: Annotated[Path | None, option("An HTML page with plots, tables and mistakes.", metavar="FILE")] = None,
    as_json: Annotated[bool, option("Print every figure and mistake as JSON.", "--json")] = False,
    extraction: ExtractionFlags,
    constraint: ConstraintFlags,
    model: ModelFlags,
    remote: RemoteFlags,
    generation: GenerationFlags,
    sampling: SamplingFlags,
) -> None:
    """Score extraction against labels: each field's F1, the mistakes, and which values need no check.

    Examples:
      structgen eval truth.csv -j receipt.json --report eval.html
      structgen eval truth.csv -j receipt.json --examples reviewed.csv
      structgen eval truth.csv -j receipt.json --versus '--locale en_GB'
      structgen eval truth.csv -j receipt.json --output old.csv --output new.csv
      structgen eval truth.csv -j receipt.json --fail-under total=0.9
    """
    check_piped_once(labels, examples, constraint.json_schema)
    if as_json and mistakes is not None:
        raise OptionError("--mistakes does not apply to --json, which has them all.")
    floors = [_floor(text) for text in fail_under or ()]
    if report:
        check_report(report)
    source, grammar = read_schema(constraint, "eval")
    groups = extraction, model, remote, generation, sampling
    if outputs and not (model.source or remote.base_url or examples or versus or folds):
        for name in {name for group in groups for name in group.given()} - {"locale"}:
            raise OptionError(f"--{name.replace('_', '-')} does not apply to --output. Name a model to run too.")
        entrants = []
    else:
        entrants = list(_entrants(examples, groups, versus or ()))
    spec = StudySpec(
        grammar=grammar,
        entrants=entrants,
        outputs=outputs or (),
        locale=extraction.locale,
        column=column,
        folds=folds,
        baseline=baseline,
        precision=_share("--precision", precision),
    )
    with source.naming_errors():
        study = Study(labels, spec, note)
        for field in {field for field, _ in floors if field} - set(study.fields):
            raise OptionError(f"--fail-under names {field!r}, but the labelled fields are {listing(study.fields)}.")
        for entrant in entrants:  # A server that does not answer must not cost the runs before its own.
            if isinstance(entrant.model, Model):
                identity_of(entrant.model)
        evaluation = study.run(_watch)
    shown = MISTAKES_SHOWN if mistakes is None else mistakes
    show(evaluation.to_json() if as_json else summary(evaluation.documents, evaluation.columns, shown))
    if report:
        evaluation.write_report(report)
    if shortfalls := list(_shortfalls(evaluation, floors)):
        print(*shortfalls, sep="\n", file=sys.stderr)
        raise typer.Exit(Status.WRONG)


def _entrants(examples: str | None, groups: _Groups, versus: Sequence[str]) -> Iterator[Entrant]:
    """For each model, the command's own flags, and then those with each `--versus` laid over them."""
    extraction, model, remote, generation, sampling = groups
    changes = [("", None, None), *((flags, *_parsed(flags)) for flags in versus)]
    sources = model.given().get("source") or [None]
    for source in sources:
        for flags, own_examples, own in changes:
            # One server's key must not go to another.
            base = own[2] if own and own[2].base_url is not None else remote
            its = extraction, ModelFlags(**vars(model) | {"source": source}), base, generation, sampling
            its_extraction, its_model, its_remote, its_generation, its_sampling = map(_overlaid, its, own or its)
            options = its_extraction.options(its_generation, its_sampling) | {"examples": own_examples or examples}
            name = f"{source} {flags}".strip() if len(sources) > 1 else flags or source or remote.base_url
            yield Entrant(with_bare_urls(name or "default model"), its_remote.model(its_model), options)


def _overlaid(group: Flags, own: Flags) -> Any:
    return type(group)(**vars(group) | own.given())


def _parsed(flags: str) -> tuple[str | None, _Groups]:
    found: list[tuple[str | None, _Groups]] = []
    app = typer.Typer(add_completion=False)

    @app.command(add_help_option=False)
    @with_flags()
    def collect(
        *,
        examples: ExamplesFlag = None,
        extraction: ExtractionFlags,
        model: ModelFlags,
        remote: RemoteFlags,
        generation: GenerationFlags,
        sampling: SamplingFlags,
    ) -> None:
        found.append((examples, (extraction, model, remote, generation, sampling)))

    try:
        if not (words := shlex.split(flags.replace("\\", "\\\\") if sys.platform == "win32" else flags)):
            raise ValueError("it takes flags, such as '--locale en_GB'")
        typer.main.get_command(app).main(words, standalone_mode=False)
    except Exception as error:  # typer does not export the base of its parser's errors.
        reason = error.format_message() if hasattr(error, "format_message") else error
        raise OptionError(with_bare_urls(f"--versus {flags!r}: {reason}")) from None
    return found[0]


def _floor(text: str) -> tuple[str, float]:
    field, _, figure = text.rpartition("=")
    return field.removeprefix("/"), _share("--fail-under", figure)


def _share(flag: str, text: str) -> float:
    try:
        share = round(float(text[:-1]) / 100, 12) if text.endswith("%") else float(text)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise OptionError(f"{flag} takes a share from 0 to 1, such as 0.9 or 90%, not {text!r}.")
    return share


def _shortfalls(evaluation: Evaluation, floors: Sequence[tuple[str, float]]) -> Iterator[str]:
    for field, floor in floors:
        if (f1 := (evaluation.fields[field] if field else evaluation.overall).f1.value) < floor:
            yield f"The F1 {f'of {field}' if field else 'overall'} is {f1:.2%}, which is under {floor:.2%}."


@contextmanager
def _watch(title: str, records: int) -> Iterator[Callable[[Record, Outcome], object]]:
    print(f"Extracting {records:,} record{'s' * (records != 1)}: {title}", file=sys.stderr)
    with Tally(records, (), with_bar=True, has_limit=False) as tally:
        yield tally.add
