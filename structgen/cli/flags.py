"""The options of every command that generates. Each answers to its Python keyword, and to llama.cpp's name."""

from __future__ import annotations

import re
from typing import Any, Literal

from structgen.chat import fallbacks
from structgen.cli.declaring import Flags, integer, option, real
from structgen.cli.pull import MODEL_HELP
from structgen.cli.text_files import read_text
from structgen.errors import OptionError
from structgen.sampling import Sampling


class ModelFlags(Flags):
    source: str | None = option(MODEL_HELP, "--model", "-m", metavar="MODEL")
    n_ctx: int | None = integer(
        "Tokens of room for prompts and answers.",
        "--n-ctx",
        "--ctx-size",
        "-c",
        default="4096, or the model's trained length if that is less",
    )
    n_threads: int | None = integer(
        "Threads for llama.cpp.", "--n-threads", "--threads", "-t", default="one for each physical core available"
    )
    n_gpu_layers: int | None = integer("Layers on the GPU, if any. -1 is all.", "--n-gpu-layers", "-ngl", default=-1)
    n_batch: int | None = integer("Tokens read in one call.", "--n-batch", "--batch-size", "-b", default=256)
    n_parallel: int | None = integer("Generations that run at once.", "--n-parallel", "--parallel", "-np", default=16)
    flash_attn: Literal["on", "off", "auto"] | None = option(
        "Flash attention.", "--flash-attn", "-fa", default="auto", metavar="on|off|auto"
    )
    chat_template: str | None = option(
        f"A template in place of the model's own. It is Jinja, or one of {', '.join(fallbacks.NAMES)}.",
        names=fallbacks.NAMES,
        metavar="NAME|JINJA",
    )
    chat_template_file: str | None = option("A template, from a file.", metavar="FILE")

    def arguments(self) -> dict[str, Any]:
        arguments = self.given()
        if (path := arguments.pop("chat_template_file", None)) is not None:
            if self.chat_template is not None:
                raise OptionError("Give --chat-template or --chat-template-file, not both.")
            arguments["chat_template"] = read_text(path)
        if self.flash_attn is not None:
            arguments["flash_attn"] = {"on": True, "off": False, "auto": None}[self.flash_attn]
        return arguments


class GenerationFlags(Flags):
    """The options that `Model.generate` and `Model.extract` share, under their keywords."""

    max_tokens: int | None = integer(
        "The most tokens in an answer.", "--max-tokens", "--n-predict", "-n", default="as many as fit"
    )
    time_limit: float | None = option("Close an answer after this long.", metavar="SECONDS")
    think: bool | None = option("Reason before answering.", default="as the model's template does")
    max_reasoning_tokens: int | None = integer(
        "The most tokens of reasoning; -1 is no limit.", "--max-reasoning-tokens", "--reasoning-budget", default=1024
    )
    rewinds: int | None = integer("How often to write a field again that validation refuses.", default=16)
    cache: bool | None = option("Reuse what the model has read.", default="yes, unless a seed asks to repeat")
    draft: bool | None = option("Guess tokens ahead, for speed.", default="yes, unless a seed asks to repeat")


def _own(default: float) -> str:
    return f"the model's own, or {default}"


class SamplingFlags(Flags):
    temperature: float | None = real(
        "How freely to draw. 0 is greedy.",
        "--temperature",
        "--temp",
        default="0, but the model's own or 0.8 if another sampling option is given",
    )
    seed: int | None = integer("Draw the same each time.", "--seed", "-s")
    top_k: int | None = integer("Keep the N best tokens; 0 is all.", default=_own(40))
    top_p: float | None = real("Keep the best tokens up to this mass.", default=_own(0.95))
    min_p: float | None = real("Keep tokens this likely beside the best.", default=_own(0.05))
    typical_p: float | None = real("Typical sampling's mass; 1 is off.", "--typical-p", "--typical", default=1)
    tfs_z: float | None = real("Tail-free sampling; 1 is off.", "--tfs-z", "--tfs", default=1)
    mirostat: int | None = option("Mirostat 1 or 2, in place of the filters above.", default=_own(0), metavar="0|1|2")
    mirostat_tau: float | None = real(
        "Mirostat's target surprise.", "--mirostat-tau", "--mirostat-ent", default=_own(5)
    )
    mirostat_eta: float | None = real("Mirostat's learning rate.", "--mirostat-eta", "--mirostat-lr", default=_own(0.1))
    repeat_penalty: float | None = real("Scales down a recent token's logit.", default=_own(1))
    frequency_penalty: float | None = real("Subtracted for each recent use.", default=0)
    presence_penalty: float | None = real("Subtracted once for a recent token.", default=0)
    repeat_last_n: int | None = integer("The penalties' window; -1 is all.", default=_own(64))
    dry_multiplier: float | None = real("DRY's penalty for extending a repeat; 0 is off.", default=0)
    dry_base: float | None = real("How DRY's penalty grows with each token.", default=1.75)
    dry_allowed_length: int | None = integer("The longest repeat that DRY lets pass.", default=2)
    dry_penalty_last_n: int | None = integer("DRY's window; -1 is all.", default=64)
    dry_sequence_breakers: list[str] | None = option(
        "A text that ends a repeat, or none. May be repeated.",
        "--dry-sequence-breakers",
        "--dry-sequence-breaker",
        metavar="TEXT",
    )
    xtc_probability: float | None = real("How often XTC drops the top choices.", default=_own(0))
    xtc_threshold: float | None = real("The probability that makes a top choice.", default=_own(0.1))
    samplers: str | None = option("The samplers to run, in order, as 'top_k;temperature'.", metavar="NAMES")
    logit_bias: list[str] | None = option(
        "Shift a token, as 198+2 or 198-inf. May be repeated.", "--logit-bias", "-l", metavar="ID+BIAS"
    )
    cfg_scale: float | None = real("Classifier-free guidance; 1 is off.", default=1)
    cfg_negative_prompt: str | None = option("The prompt that guidance steers away from.", metavar="TEXT")

    def load(self) -> Sampling | None:
        if not (settings := self.given()):
            return None
        settings["logit_bias"] = dict(map(_bias, self.logit_bias or ()))
        if self.samplers is not None:
            settings["samplers"] = self.samplers.split(";")
        if self.dry_sequence_breakers == ["none"]:
            settings["dry_sequence_breakers"] = []
        return Sampling(**settings)


class RayFlags(Flags):
    ray: bool | None = option(
        "Run on the cluster at RAY_ADDRESS, or else on a local one. Each machine needs structgen and the model.",
        "--ray",
    )
    actors: int | None = integer(
        "How many models run on Ray, each on --threads cores.", "--actors", default="as many as fit", min=1
    )
    gpus: float | None = integer("GPUs for each model, such as 1 or 0.25.", "--actor-gpus", default=0, min=0)

    def load(self) -> tuple[int | None, float | None] | None:
        if not self.ray and (self.actors or self.gpus):
            raise OptionError(f"{'--actors' if self.actors else '--actor-gpus'} needs --ray.")
        return (self.actors, self.gpus) if self.ray else None


def _bias(text: str) -> tuple[int, float]:
    if not (match := re.fullmatch(r"([0-9]{1,9})([-+](?:inf|[0-9]*\.?[0-9]+))", text)):
        raise OptionError(f"--logit-bias takes a token id, a sign and a number, such as 198+2 or 198-inf, not {text}.")
    return int(match[1]), float(match[2])
