"""One extraction over many records, from the inputs to the output. It can be killed at any moment, and resumed."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from structgen._internal.files import identity
from structgen._internal.slow_steps import shown_if_slow
from structgen.documents.inputs import InputOptions, Inputs
from structgen.errors import Option, OptionError
from structgen.extraction.examples.equality import text_key
from structgen.runs.correcting import RunCorrections
from structgen.runs.description import RunDescription
from structgen.runs.destination import Destination, Run, files_of
from structgen.runs.entries import Entry
from structgen.runs.layout import Layout
from structgen.runs.outcomes import with_outcomes
from structgen.runs.reuse import EarlierOutcomes, uncorrected
from structgen.runs.run_examples import RunExamples, digest_of_examples, with_kept_options
from structgen.runs.spec import RunSpec


@contextmanager
def open_run(
    spec: RunSpec,
    files: Sequence[str],
    reading: InputOptions,
    destination: Destination,
    *,
    reuse: Path | None,
    notify: Callable[[str], None],
) -> Iterator[Run]:
    """Checks the inputs and any earlier run, and loads the model if there is work left. Nothing is written yet.

    `reuse` is an earlier output, whose unchanged records are not extracted again.
    """
    if reuse and not reuse.name:
        raise OptionError(Option("reuse"), f" takes an earlier output, not the folder {reuse}.")
    spec = replace(spec, options=with_kept_options(spec.options, spec.examples.learned))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="structgen-")))
        own = [*destination.files, *(files_of(reuse) if reuse else [])]
        with nullcontext() if "-" in files else shown_if_slow("Checking the input"):  # Someone may be typing it.
            inputs = Inputs(files, reading, scratch=scratch, own=own, notify=notify)
        earlier = stack.enter_context(closing(EarlierOutcomes(spec.grammar)))
        # The run that is reused has no other copy if this one replaces it.
        is_replaced = bool(reuse and destination.path and identity(reuse) == identity(destination.path))
        checked: list[Entry] = []
        output = destination.path if destination.can_resume else None
        corrections = RunCorrections.of(spec.grammar, output, reuse)
        reviewed = corrections.examples()
        examples = spec.examples.joined(reviewed)
        described = {
            "locale": spec.options.get("locale"),
            "examples": tuple(text_key(example.text) for example in examples.given),
            "reviewed": digest_of_examples(reviewed),
        }

        def claim(layout: Layout, begun: RunSpec) -> Run:
            description = RunDescription.of(spec.grammar, layout, reading, output, **described) if output else None
            spares = earlier if is_replaced else checked
            return claimed.enter_context(
                destination.claim(
                    inputs,
                    layout,
                    begun.settings(),
                    scratch=scratch,
                    notify=notify,
                    spares=spares,
                    description=description,
                    corrections=corrections,
                )
            )

        # A run is finished with the model and the columns that it was begun with.
        begun, layout = spec.as_begun(destination.path), spec.layout(inputs, begun_in=destination.path)
        claimed = stack.enter_context(ExitStack())
        if not (run := claim(layout, begun)).is_continued:
            claimed_for = begun, layout.optional
            begun, layout = spec.as_begun(reuse), spec.layout(inputs)
            if (begun, layout.optional) != claimed_for:
                claimed.close()
                run = claim(layout, begun)
        if begun.model != spec.model:
            notify(f"using {begun.source}, which the earlier records were extracted with.")
        if begun.options.get("verbatim") != spec.options.get("verbatim"):
            notify("values need not come from the text, as with the earlier records (--no-verbatim).")
        spec = begun
        for name, new_name in layout.renamed.items():
            notify(f"the column {name!r} is taken, so the extracted one is named {new_name!r}.")
        if reuse:
            earlier.add_run(reuse, spec.settings())
        if run.outdated and run.outdated.description:
            entries = itertools.chain(run.outdated.entries(), run.outdated.spares())
            checked += map(uncorrected, filter(corrections.is_whole, entries))
        earlier.add(checked or (() if is_replaced else run.spares()))
        recall = earlier.recall if any(earlier) else None
        if (done := sum(1 for _ in run.finished())) < len(inputs):
            if done:
                notify(f"resuming {destination.path} after {done:,} of {len(inputs):,} records.")
            if reviewed:
                notify(_on_corrections(len(reviewed), is_new=bool(run.outdated), is_reusing=bool(reuse)))
            if examples.given and recall and all(map(recall, itertools.islice(inputs, done, None))):
                examples = RunExamples()  # Learning takes long, and no record would gain from it.
            extract = stack.enter_context(replace(spec, examples=examples, notify=notify).extractor())
            remaining = with_outcomes(inputs, extract, start=done, recall=recall, read=corrections.record)
            run.remaining = stack.enter_context(closing(remaining))
        yield run


def _on_corrections(count: int, *, is_new: bool, is_reusing: bool) -> str:
    learning = f"learning from the {count:,} document{'s' * (count != 1)} that you reviewed."
    if is_new and not is_reusing:
        return f"there are new corrections: {learning} Checked values are kept, and the others are extracted anew."
    return f"{learning} Checked values are kept."
