"""Where `structgen extract` runs its model: in this process, or on Ray."""

from __future__ import annotations

import functools
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from structgen.cli.declaring import option
from structgen.errors import OptionError
from structgen.grammar import Grammar, annotation_of
from structgen.model import Model
from structgen.tables.outcomes import Extractor, extract_outcomes

_MOST_DEFAULT_THREADS = 4


_ray = functools.partial(option, section="Ray", metavar="N")


@dataclass(frozen=True)
class RayFlags:
    ray: Annotated[
        bool | None, _ray("--ray", help="Run on the cluster at RAY_ADDRESS, or else on a local one.", metavar=None)
    ] = None
    actors: Annotated[int | None, _ray("--actors", help="How many models.", default="as many as fit", min=1)] = None
    gpus: Annotated[
        float | None, _ray("--actor-gpus", help="GPUs for each model, such as 1 or 0.25.", default=0, min=0)
    ] = None

    def __post_init__(self) -> None:
        if not self.ray and (self.actors or self.gpus):
            raise OptionError(f"{'--actors' if self.actors else '--actor-gpus'} needs --ray.")


@contextmanager
def extractor(
    model: dict[str, Any], cluster: RayFlags, grammar: Grammar, options: dict[str, Any]
) -> Iterator[Extractor]:
    """`model` holds the arguments of `Model`, and `options` those of `extract_many`."""
    if cluster.ray:
        with _on_ray(model, cluster, grammar, options) as extract:
            yield extract
    else:
        with Model(**model) as loaded:
            yield functools.partial(extract_outcomes, loaded, output=grammar, **options)


@contextmanager
def _on_ray(model: dict[str, Any], cluster: RayFlags, grammar: Grammar, options: dict[str, Any]) -> Iterator[Extractor]:
    from structgen.integrations.ray import Actors, connected, outcomes_on_ray  # isort: skip  # It names the extra.

    import ray

    # The module behind --type is on this machine alone.
    module = sys.modules.get(getattr(annotation_of(grammar), "__module__", ""))
    if module and not (getattr(module, "__file__", None) or sys.prefix).startswith((sys.prefix, sys.base_prefix)):
        ray.cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
    arguments = dict(model)
    source = arguments.pop("source", None)
    with connected():
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        ray.data.DataContext.get_current().enable_progress_bars = False
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        cpus = model.get("n_threads") or max(
            1, min(_MOST_DEFAULT_THREADS, max(int(node.get("CPU", 0)) for node in nodes))
        )
        gpus = cluster.gpus or 0
        room = sum(int(min(node.get("CPU", 0) // cpus, node.get("GPU", 0) / gpus if gpus else 1e9)) for node in nodes)
        # A cluster may grow to meet the demand, but on a local instance Ray would wait for ever.
        if not os.environ.get("RAY_ADDRESS") and room < (cluster.actors or 1):
            raise OptionError(
                f"This machine has room for {room} of {cluster.actors or 1} actors with {cpus} cores and {gpus:g} GPUs "
                "each. Lower --actors, --threads or --actor-gpus."
            )
        actors = Actors(
            model=os.path.abspath(source) if source and os.path.exists(source) else source,
            count=cluster.actors or max(room, 1),
            cpus=cpus,
            gpus=gpus,
            model_options=arguments,
        )
        yield functools.partial(outcomes_on_ray, grammar=grammar, actors=actors, **options)
