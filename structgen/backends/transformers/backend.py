"""Puts a model from transformers behind the decode loop."""

from __future__ import annotations

from typing import Any, TypeVar

from structgen._internal.arguments import check_number, check_type
from structgen._internal.extras import missing_extra
from structgen.decoding.context import Context
from structgen.decoding.job import Job, Meter, Work
from structgen.decoding.loop import DecodeLoop
from structgen.decoding.prompts import EncodedPrompt
from structgen.errors import ModelError, Option, OptionError
from structgen.masks import Tokenizer
from structgen.masks.tokenizers.hugging_face import HuggingFaceTokenizer
from structgen.requests import Request
from structgen.sampling import Sampling

try:
    from structgen.backends.transformers.choosing import best_context
    from structgen.backends.transformers.network import Network
except ImportError as error:
    raise missing_extra("Model.from_transformers", "transformers") from error

T = TypeVar("T")

_DEFAULT_CONTEXT = 4096
_LARGEST_CONTEXT = 2**24
_MOST_SEQUENCES = 256
_TRIAL_TEXT = "Ada Lovelace wrote the first program for a machine that was never built, in the year 1843."
_SAMPLING = {
    "repetition_penalty": "repeat_penalty",
    **{name: name for name in ("temperature", "top_k", "top_p", "min_p")},
}


class TransformersLoop(DecodeLoop):
    """The user may go on training the weights, so each request first checks that the cache is still theirs."""

    def __init__(
        self, network: Network, tokenizer: Tokenizer, context: Context, n_parallel: int, *templates: str | None
    ) -> None:
        super().__init__("", tokenizer, context, n_parallel, *templates)
        self._network, self._context = network, context
        self._note_weights()

    def _note_weights(self) -> None:
        model = self._network.model
        self._version, self._context.model_digest = self._network.version(), self._network.digest()
        # What was learnt from examples, and a resumed run, know a model without a file by its name.
        self.name = f"{model.config.name_or_path or type(model).__name__} ({self._context.model_digest[:12]})"

    def _job(self, work: Work[T], request: Request, prompt: EncodedPrompt, meter: Meter) -> Job[T]:
        if self._network.version() != self._version:
            self.clear_cache(None)
            self._note_weights()
        return super()._job(work, request, prompt, meter)


def load(
    model: Any, tokenizer: Any, n_ctx: int | None, n_batch: int, n_parallel: int, chat_template: str | None
) -> DecodeLoop:
    """The arguments are those of `Model.from_transformers`."""
    n_batch = check_number("n_batch", n_batch, int, 2, _LARGEST_CONTEXT)
    n_parallel = check_number("n_parallel", n_parallel, int, 1, _MOST_SEQUENCES)
    chat_template = None if chat_template is None else check_type("chat_template", chat_template, str)
    network = Network(model)
    size = _context_size(n_ctx, network)
    ends = model.generation_config.eos_token_id
    cutter = HuggingFaceTokenizer.of(tokenizer, None, [ends] if isinstance(ends, int) else ends or [], network.width)
    if (needed := getattr(tokenizer, "vocab_size", 0)) > network.width:
        raise ModelError(
            f"the tokenizer has {needed:,} tokens and the model only {network.width:,}, so it is not its own"
        )
    slots = max(2, n_parallel)  # Guidance needs a second one, for its negative prompt.
    context = best_context(network, cutter.encode([_TRIAL_TEXT]), size, slots, max(n_batch, slots))
    templates = (chat_template, None) if chat_template else _templates(tokenizer)
    backend = TransformersLoop(network, cutter, context, n_parallel, *templates)
    backend.default_sampling = _recommended_sampling(model.generation_config)
    return backend


def _context_size(n_ctx: int | None, network: Network) -> int:
    trained = getattr(network.config, "max_position_embeddings", None)
    trained = trained if isinstance(trained, int) and trained > 1 else _LARGEST_CONTEXT
    size = min(_DEFAULT_CONTEXT, trained) if n_ctx is None else check_number("n_ctx", n_ctx, int, 2, _LARGEST_CONTEXT)
    if size > trained:  # Past a table of positions, a GPU fails until the process ends.
        raise OptionError(Option("n_ctx"), f" is {size:,}, but this model has only {trained:,} positions")
    return size


def _templates(tokenizer: Any) -> tuple[str | None, str | None]:
    """The chat template, and the one for tools if the model keeps that apart."""
    given = getattr(tokenizer, "chat_template", None)
    return (given.get("default"), given.get("tool_use")) if isinstance(given, dict) else (given, None)


def _recommended_sampling(config: Any) -> Sampling:
    given = config.to_diff_dict()
    return Sampling(**{field: given[key] for key, field in _SAMPLING.items() if given.get(key) is not None})
