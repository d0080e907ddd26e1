"""Runs extraction on Ray: connects to it, and decides how many actors fit."""

from __future__ import annotations

import functools
import logging
import os
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any
from unittest import mock

from structgen._internal.extras import missing_extra
from structgen._internal.slow_steps import shown_if_slow
from structgen.backends.llamacpp.cores import available_cores
from structgen.constraints.grammar import Grammar, annotation_of
from structgen.documents.document import Document
from structgen.errors import Option, OptionError
from structgen.runs.outcomes import Extractor, Outcome

try:
    import ray
except ImportError as error:
    raise missing_extra("Extraction on Ray", "ray") from error

from structgen.runs.actors import ActorHandle, Actors
from structgen.runs.pool import Pool

_MOST_DEFAULT_THREADS = 4


def outcomes_on_ray(
    texts: Iterable[str | Document], grammar: Grammar, actors: Actors, **options: Any
) -> Generator[Outcome, None, None]:
    """As `extract_outcomes`, on the Ray instance that this process is connected to."""
    handles = [ActorHandle(actors, grammar, options) for _ in range(actors.count or 1)]
    with closing(Pool(handles, actors.batch_size)) as pool:
        yield from pool.outcomes(texts)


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
        with shown_if_slow("Starting Ray"):
            start_local()
    try:
        yield
    finally:
        ray.shutdown()


def start_local(**options: Any) -> None:
    """`ray.init` for an instance that listens on loopback alone and contacts nobody."""
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    # Ray has no public switch for either. It reads the second variable when imported. And even with the dashboard and
    # usage statistics off, its API server asks the clouds' metadata addresses where it runs. Actors do not need it.
    with (
        mock.patch.dict(os.environ, quiet),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False, **options)
