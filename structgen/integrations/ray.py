"""Extraction as a stage of a Ray Data pipeline, with one model in each actor."""

from __future__ import annotations

import dataclasses
import logging
import os
import pickle
import re
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Unpack
from unittest import mock

from structgen.arguments import check_number, check_path, check_type
from structgen.errors import GenerationError, InputError, MissingExtraError, OptionError
from structgen.extraction import ExtractOptions
from structgen.grammar import Grammar
from structgen.model import Model
from structgen.outputs import compile_output, verbatim_template
from structgen.tables.layout import Layout
from structgen.tables.outcomes import Outcome, extract_outcomes, with_outcomes
from structgen.tables.records import TEXT, Record, listing, matching

try:
    import pyarrow as pa
    import ray
    import ray.data
except ImportError as error:
    raise MissingExtraError("Extraction on Ray", "ray") from error

from structgen.integrations.arrow import added_columns

__all__ = ["Actors", "extract"]

# Ray would retry for ever a batch that kills its worker each time, as by running it out of memory.
_RETRIES = 5
# The command line hands Ray this much at a time, so that a large input is never all in the object store.
_WINDOW_RECORDS, _WINDOW_CHARACTERS = 100_000, 2**26


@dataclasses.dataclass(frozen=True, kw_only=True)
class Actors:
    """A pool of Ray actors, each with a model of its own.

    `model` is found on each actor's own machine, and `model_options` are the other arguments of `Model`. Without a
    `count`, the pool grows with the work. Each actor gets `gpus` GPUs, and `cpus` cores with as many threads. It is
    sent `batch_size` records at once.
    """

    model: str | os.PathLike[str] | None = None
    count: int | None = None
    cpus: int = 1
    gpus: float = 0
    batch_size: int = 64
    model_options: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        check_number("count", 1 if self.count is None else self.count, int, 1)
        check_number("cpus", self.cpus, int, 1)
        check_number("gpus", self.gpus, float, 0)
        check_number("batch_size", self.batch_size, int, 1)
        if self.model is not None:
            check_path("model", self.model)
        check_type("model_options", self.model_options, Mapping)  # type: ignore[type-abstract]


def extract(
    dataset: ray.data.Dataset,
    output: object,
    *,
    column: str = TEXT,
    actors: Actors | None = None,
    **options: Unpack[ExtractOptions],
) -> ray.data.Dataset:
    """`dataset` with the columns that `structgen extract` adds. `options` are those of `Model.extract_many`.

    A record that fails gets an `_error`. If a worker dies, Ray starts another and runs its batches again.
    """
    check_type("dataset", dataset, ray.data.Dataset)
    check_type("column", column, str)
    actors = Actors() if actors is None else check_type("actors", actors, Actors)
    grammar = compile_output(output)
    verbatim_template(grammar, bool(options.get("verbatim")))  # A bad schema is refused here, and not in each actor.
    return _on_actors(dataset, _ColumnStage, actors, grammar, options, column)


def outcomes_on_ray(
    texts: Iterable[str], grammar: Grammar, actors: Actors, **options: Any
) -> Generator[Outcome, None, None]:
    """As `extract_outcomes`, on the Ray instance that this process is connected to."""
    for window in _windows(texts):
        # Small enough that every actor gets a share of a short input.
        size = max(1, min(actors.batch_size, len(window) // (2 * (actors.count or 1))))
        # Arrow's strings cannot hold a lone surrogate, which must fail as its own record.
        blocks = [
            pa.table({TEXT: [text.encode(errors="surrogatepass") for text in window[start : start + size]]})
            for start in range(0, len(window), size)
        ]
        pool = dataclasses.replace(actors, batch_size=size, count=actors.count and min(actors.count, len(blocks)))
        try:
            dataset = ray.data.from_arrow(blocks)
            dataset.context.execution_options.preserve_order = True
            dataset.context.max_consecutive_actor_init_deaths = 2  # A worker may also die while its model loads.
            done = _on_actors(dataset, _OutcomeStage, pool, grammar, options)
            batches: Iterable[pa.Table] = done.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
            for batch in batches:
                yield from (pickle.loads(outcome) for outcome in batch["outcome"].to_pylist())
        except ray.exceptions.RayError as error:
            raise GenerationError(f"Ray gave up: {_cause(str(error))}") from error


@contextmanager
def connected() -> Iterator[None]:
    """Uses the Ray that is connected already, or the cluster at `RAY_ADDRESS`, or else a private one on loopback."""
    if ray.is_initialized():
        yield
        return
    if address := os.environ.get("RAY_ADDRESS"):
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise OptionError(f"RAY_ADDRESS={address} leads to no Ray cluster: {error}") from error
    else:
        start_local()
    try:
        yield
    finally:
        ray.shutdown()


def start_local(**options: Any) -> None:
    """`ray.init` for an instance that listens on loopback alone and contacts nobody."""
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    # Ray has no public switch for either. It reads the second variable when imported. And even with the dashboard and
    # usage statistics off, its API server asks the clouds' metadata addresses where it runs. Ray Data does not need it.
    with (
        mock.patch.dict(os.environ, quiet),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False, **options)


def _on_actors(dataset: ray.data.Dataset, stage: type, actors: Actors, *arguments: Any) -> ray.data.Dataset:
    with warnings.catch_warnings():
        # Ray has no other way yet to limit retries. The extra's upper bound keeps this one available.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        return dataset.map_batches(
            stage,
            fn_constructor_args=(actors, *arguments),
            batch_size=actors.batch_size,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=actors.count),
            num_cpus=actors.cpus,
            num_gpus=actors.gpus,
            max_task_retries=_RETRIES,
        )


class _Stage:
    def __init__(self, actors: Actors, grammar: Grammar, options: dict[str, Any]) -> None:
        self._model = Model(actors.model, **{"n_threads": actors.cpus, **actors.model_options})
        self._grammar, self._options = grammar, options

    def _outcomes(self, texts: Iterable[str]) -> Generator[Outcome, None, None]:
        return extract_outcomes(self._model, texts, self._grammar, **self._options)


class _OutcomeStage(_Stage):
    def __call__(self, batch: pa.Table) -> pa.Table:
        texts = [text.decode(errors="surrogatepass") for text in batch[TEXT].to_pylist()]
        return pa.table({"outcome": [pickle.dumps(outcome) for outcome in self._outcomes(texts)]})


class _ColumnStage(_Stage):
    def __init__(self, actors: Actors, grammar: Grammar, options: dict[str, Any], column: str) -> None:
        super().__init__(actors, grammar, options)
        self._column = column

    def __call__(self, batch: pa.Table) -> pa.Table:
        if len(names := matching(self._column, batch.column_names)) != 1:
            raise InputError(f"The dataset has no column {self._column!r}. It has {listing(batch.column_names)}.")
        records = [_record(cell) for cell in batch[names[0]].to_pylist()]
        outcomes = [outcome for _, outcome in with_outcomes(records, self._outcomes)]
        layout = Layout(batch.column_names, self._grammar.schema)
        for name, cells in added_columns(layout, outcomes).items():
            batch = batch.append_column(name, cells)
        return batch


def _cause(report: str) -> str:
    """Ray reports a worker's failure as the text of its traceback, between lines of general advice."""
    ours = re.findall(r"(?m)^structgen\.errors\.\w+: (.+)", report)
    return str(ours[-1] if ours else report.strip())


def _record(cell: object) -> Record:
    if isinstance(cell, str | None):
        return Record.of("", {}, cell or "")
    return Record("", {}, error=f"the column holds {type(cell).__name__}, not text")


def _windows(texts: Iterable[str]) -> Iterator[list[str]]:
    window: list[str] = []
    characters = 0
    for text in texts:
        window.append(text)
        if (characters := characters + len(text)) >= _WINDOW_CHARACTERS or len(window) == _WINDOW_RECORDS:
            yield window
            window, characters = [], 0
    if window:
        yield window
