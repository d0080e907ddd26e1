"""The Ray actor that holds a model, and the handle that starts it, calls it and notices its death."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Mapping
from typing import Any

import ray
from ray.exceptions import NodeDiedError, OutOfMemoryError, RayActorError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from structgen._internal.arguments import check_number, check_path, check_type
from structgen.constraints.grammar import Grammar
from structgen.documents.document import Document
from structgen.errors import GenerationError, StructgenError
from structgen.model import Model
from structgen.runs.outcomes import Outcome, extract_outcomes
from structgen.runs.run_examples import with_learned

# The ends of the variables by which Ray tells a process which GPUs are its own.
_GPU_VARIABLES = ("_VISIBLE_DEVICES", "ONEAPI_DEVICE_SELECTOR", "ZE_AFFINITY_MASK")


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


@dataclasses.dataclass(frozen=True)
class Death:
    """`cause` is what the worker did, as far as Ray knows, which is never the signal or the exit status."""

    cause: str


class ActorHandle:
    """One place in a pool. It starts an actor when called, and another when called after that one's death.

    One that `is_nested` belongs to another actor, and uses the cores and GPUs that Ray has reserved for that one.
    """

    def __init__(self, actors: Actors, grammar: Grammar, options: dict[str, Any], *, is_nested: bool = False) -> None:
        self._actor: Any = None
        self.call: ray.ObjectRef[Any] | None = None
        placement: dict[str, Any] = {"num_cpus": actors.cpus, "num_gpus": actors.gpus, "scheduling_strategy": "SPREAD"}
        variables = {}
        if is_nested:
            here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
            # Short of memory, Ray kills the newest of the actors that may restart. That must be this, not its owner.
            placement = {"num_cpus": 0, "scheduling_strategy": here, "max_restarts": 1}
            variables = {name: value for name, value in os.environ.items() if name.endswith(_GPU_VARIABLES)}
        self._start = functools.partial(_REMOTE.options(**placement).remote, actors, grammar, options, variables)

    @property
    def is_started(self) -> bool:
        return self._actor is not None

    def send(self, texts: list[str | Document]) -> None:
        """Without texts, the actor only loads and learns."""
        self._actor = self._actor or self._start()
        self.call = self._actor.extract.remote(texts)

    def receive(self) -> list[Outcome] | Death:
        assert self.call
        try:
            answer: list[Outcome] | StructgenError = ray.get(self.call)
        except (RayActorError, OutOfMemoryError, NodeDiedError) as error:
            if isinstance(error, RayActorError) and error.actor_init_failed:
                raise GenerationError(f"Ray gave up: {str(error).strip()}") from error
            self.stop()
            is_memory = isinstance(error, OutOfMemoryError) or "running low on memory" in str(error)
            return Death("ran out of memory" if is_memory else "crashed or was killed, perhaps for lack of memory")
        except RayError as error:
            raise GenerationError(f"Ray gave up: {str(error).strip()}") from error
        self.call = None
        if isinstance(answer, StructgenError):
            raise GenerationError(f"Ray gave up: {answer}") from answer
        return answer

    def stop(self) -> None:
        if self._actor and ray.is_initialized():
            ray.kill(self._actor)
        self._actor = self.call = None


class _ModelActor:
    def __init__(self, actors: Actors, grammar: Grammar, options: dict[str, Any], variables: dict[str, str]) -> None:
        os.environ.update(variables)
        self._model = functools.cache(lambda: Model(actors.model, **{"n_threads": actors.cpus, **actors.model_options}))
        self._grammar = grammar
        self._options = functools.cache(lambda: with_learned(self._model(), grammar, options, lambda note: None))

    def extract(self, texts: list[str | Document]) -> list[Outcome] | StructgenError:
        """Returns our own errors as values, even from loading the model. Ray would pass on only a traceback's text."""
        try:
            return list(extract_outcomes(self._model(), texts, self._grammar, **self._options()))
        except StructgenError as error:
            return error


_REMOTE: Any = ray.remote(_ModelActor)
