"""Runs extraction on Ray, with one model in each actor."""

from __future__ import annotations

import dataclasses
import functools
import logging
import os
import pickle
import sys
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest import mock

from structgen._internal.arguments import check_number, check_path, check_type
from structgen._internal.extras import missing_extra
from structgen.backends.llamacpp.cores import available_cores
from structgen.constraints.grammar import Grammar, annotation_of
from structgen.documents.records import TEXT
from structgen.errors import GenerationError, Option, OptionError, StructgenError
from structgen.model import Model
from structgen.runs.outcomes import Extractor, Outcome, extract_outcomes

try:
    import pyarrow as pa
    import ray
    import ray.data
except ImportError as error:
    raise missing_extra("Extraction on Ray", "ray") from error


# Ray would retry for ever a batch that kills its worker each time, as by running it out of memory.
_RETRIES = 5
_MOST_DEFAULT_THREADS = 4
# A run hands Ray this much at a time, so that a large input is never all in the object store.
_WINDOW_RECORDS, _WINDOW_CHARACTERS = 100_000, 2**26


@dataclasses.dataclass(frozen=True, kw_only=True)
class Actors:
    """A pool of Ray actors, each with a model of its own.

    `model` is found on each actor's own machine, and `model_options` are the other arguments of `Model`. Without a
    `count`, the pool grows with the work. Each actor gets `gpus` GPUs, and `cpus` cores with as many threads. It is
    sent `batch_size` records at once.

    >>> actors = Actors(count=4, cpus=2, model_options={"n_ctx": 2048})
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
            dataset.context.max_consecutive_actor_init_deaths = 2  # A worker may also die as it starts.
            done = on_actors(dataset, _OutcomeStage, pool, grammar, options)
            batches: Iterable[pa.Table] = done.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
            for batch in batches:
                for outcome in map(pickle.loads, batch["outcome"].to_pylist()):
                    if isinstance(outcome, StructgenError):
                        raise GenerationError(f"Ray gave up: {outcome}") from outcome
                    yield outcome
        except ray.exceptions.RayError as error:
            raise GenerationError(f"Ray gave up: {str(error).strip()}") from error


@contextmanager
def ray_extractor(
    model: dict[str, Any], grammar: Grammar, options: dict[str, Any], count: int | None, gpus: float | None
) -> Iterator[Extractor]:
    """`count` actors with `gpus` each, or as many as fit. `model` holds the arguments of `Model`."""
    # The module behind a user's type is on this machine alone.
    module = sys.modules.get(getattr(annotation_of(grammar), "__module__", ""))
    if module and not (getattr(module, "__file__", None) or sys.prefix).startswith((sys.prefix, sys.base_prefix)):
        ray.cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
    arguments = dict(model)
    source = arguments.pop("source", None)
    with connected():
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        ray.data.DataContext.get_current().enable_progress_bars = False
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        largest, is_local = max(int(node.get("CPU", 0)) for node in nodes), not os.environ.get("RAY_ADDRESS")
        # Ray counts logical processors. A cluster's owner may correct that, and on this machine the defaults do.
        cores = available_cores() if is_local else sys.maxsize
        cpus = model.get("n_threads") or max(1, min(_MOST_DEFAULT_THREADS, largest, cores))
        gpus = gpus or 0
        room = sum(int(min(node.get("CPU", 0) // cpus, node.get("GPU", 0) / gpus if gpus else 1e9)) for node in nodes)
        # A cluster may grow to meet the demand, but on a local instance Ray would wait for ever.
        if is_local and room < (count or 1):
            reason = (
                f"This machine has room for {room} of {count or 1} actors with {cpus} cores and {gpus:g} GPUs each."
            )
            lower = Option("actors"), ", ", Option("n_threads"), " or ", Option("actor_gpus")
            raise OptionError(reason, " Lower ", *lower, ".")
        actors = Actors(
            model=os.path.abspath(source) if source and os.path.exists(source) else source,
            count=count or max(min(room, cores // cpus), 1),
            cpus=cpus,
            gpus=gpus,
            model_options=arguments,
        )
        yield functools.partial(outcomes_on_ray, grammar=grammar, actors=actors, **options)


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


def on_actors(dataset: ray.data.Dataset, stage: type, actors: Actors, *arguments: Any) -> ray.data.Dataset:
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


class Stage:
    def __init__(self, actors: Actors, grammar: Grammar, options: dict[str, Any]) -> None:
        self._model = Model(actors.model, **{"n_threads": actors.cpus, **actors.model_options})
        self._grammar, self._options = grammar, options

    def outcomes(self, texts: Iterable[str]) -> Generator[Outcome, None, None]:
        return extract_outcomes(self._model, texts, self._grammar, **self._options)


class _OutcomeStage:
    """Returns our own errors as values, even from loading the model. Ray would pass on only a traceback's text."""

    def __init__(self, *arguments: Any) -> None:
        self._stage = functools.cache(lambda: Stage(*arguments))

    def __call__(self, batch: pa.Table) -> pa.Table:
        texts = [text.decode(errors="surrogatepass") for text in batch[TEXT].to_pylist()]
        try:
            return pa.table({"outcome": [pickle.dumps(outcome) for outcome in self._stage().outcomes(texts)]})
        except StructgenError as error:
            return pa.table({"outcome": [pickle.dumps(error)]})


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
