"""The options of every command that generates. Each answers to its Python keyword, and to llama.cpp's name."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from structgen.chat import fallbacks
from structgen.cli.declaring import given, option
from structgen.cli.pull import MODEL_HELP
from structgen.cli.text_files import read_text
from structgen.errors import OptionError
from structgen.sampling import Sampling

_count = partial(option, metavar="N")
_real = partial(option, metavar="X")


@dataclass(frozen=True)
class ModelFlags:
    source: Annotated[str | None, _count("--model", "-m", help=MODEL_HELP, metavar="MODEL")] = None
    n_ctx: Annotated[
        int | None,
        _count(
            "--n-ctx",
            "--ctx-size",
            "-c",
            help="Tokens of room for prompts and answers.",
            default="4096, or the model's trained length if that is less",
        ),
    ] = None
    n_threads: Annotated[
        int | None, _count("--n-threads", "--threads", "-t", help="Threads for llama.cpp.", default="one for each core")
    ] = None
    n_gpu_layers: Annotated[
        int | None, _count("--n-gpu-layers", "-ngl", help="Layers on the GPU, if any. -1 is all.", default=-1)
    ] = None
    n_batch: Annotated[
        int | None, _count("--n-batch", "--batch-size", "-b", help="Tokens read in one call.", default=256)
    ] = None
    n_parallel: Annotated[
        int | None, _count("--n-parallel", "--parallel", "-np", help="Generations that run at once.", default=16)
    ] = None
    flash_attn: Annotated[
        Literal["on", "off", "auto"] | None,
        _count("--flash-attn", "-fa", help="Flash attention.", default="auto", metavar="on|off|auto"),
    ] = None
    chat_template: Annotated[
        str | None,
        _count(
            help=f"A template in place of the model's own. It is Jinja, or one of {', '.join(fallbacks.NAMES)}.",
            metavar="NAME|JINJA",
            names=fallbacks.NAMES,
        ),
    ] = None
    chat_template_file: Annotated[str | None, _count(help="A template, from a file.", metavar="FILE")] = None

    def arguments(self) -> dict[str, Any]:
        arguments = given(self)
        if (path := arguments.pop("chat_template_file", None)) is not None:
            if self.chat_template is not None:
                raise OptionError("Give --chat-template or --chat-template-file, not both.")
            arguments["chat_template"] = read_text(path)
        if self.flash_attn is not None:
            arguments["flash_attn"] = {"on": True, "off": False, "auto": None}[self.flash_attn]
        return arguments


@dataclass(frozen=True)
class GenerationFlags:
    """The options that `Model.generate` and `Model.extract` share, under their keywords."""

    max_tokens: Annotated[
        int | None,
        _count("--max-tokens", "--n-predict", "-n", help="The most tokens in an answer.", default="as many as fit"),
    ] = None
    time_limit: Annotated[float | None, _count(help="Close an answer after this long.", metavar="SECONDS")] = None
    think: Annotated[bool | None, _count(help="Reason before answering.", default="as the model's template does")] = (
        None
    )
    max_reasoning_tokens: Annotated[
        int | None,
        _count("--max-reasoning-tokens", "--reasoning-budget", help="The most tokens of reasoning.", default=1024),
    ] = None
    rewinds: Annotated[
        int | None, _count(help="How often to write a field again that validation refuses.", default=16)
    ] = None
    cache: Annotated[
        bool | None, _count(help="Reuse what the model has read.", default="yes, unless a seed asks to repeat")
    ] = None
    draft: Annotated[
        bool | None, _count(help="Guess tokens ahead, for speed.", default="yes, unless a seed asks to repeat")
    ] = None


@dataclass(frozen=True)
class SamplingFlags:
    temperature: Annotated[
        float | None,
        _real(
            "--temperature",
            "--temp",
            help="How freely to draw. 0 is greedy.",
            default="0, but 0.8 if another sampling option is given",
        ),
    ] = None
    seed: Annotated[int | None, _real("--seed", "-s", help="Draw the same each time.", metavar="N")] = None
    top_k: Annotated[int | None, _real(help="Keep the N best tokens; 0 is all.", default=40, metavar="N")] = None
    top_p: Annotated[float | None, _real(help="Keep the best tokens up to this mass.", default=0.95)] = None
    min_p: Annotated[float | None, _real(help="Keep tokens this likely beside the best.", default=0.05)] = None
    typical_p: Annotated[
        float | None, _real("--typical-p", "--typical", help="Typical sampling's mass; 1 is off.", default=1)
    ] = None
    tfs_z: Annotated[float | None, _real("--tfs-z", "--tfs", help="Tail-free sampling; 1 is off.", default=1)] = None
    mirostat: Annotated[
        int | None, _real(help="Mirostat 1 or 2, in place of the filters above.", default=0, metavar="0|1|2")
    ] = None
    mirostat_tau: Annotated[
        float | None, _real("--mirostat-tau", "--mirostat-ent", help="Mirostat's target surprise.", default=5)
    ] = None
    mirostat_eta: Annotated[
        float | None, _real("--mirostat-eta", "--mirostat-lr", help="Mirostat's learning rate.", default=0.1)
    ] = None
    repeat_penalty: Annotated[float | None, _real(help="Scales down a recent token's logit.", default=1)] = None
    frequency_penalty: Annotated[float | None, _real(help="Subtracted for each recent use.", default=0)] = None
    presence_penalty: Annotated[float | None, _real(help="Subtracted once for a recent token.", default=0)] = None
    repeat_last_n: Annotated[int | None, _real(help="The penalties' window; -1 is all.", default=64, metavar="N")] = (
        None
    )
    logit_bias: Annotated[
        list[str] | None,
        _real("--logit-bias", "-l", help="Shift a token, as 198+2 or 198-inf. May be repeated.", metavar="ID+BIAS"),
    ] = None
    cfg_scale: Annotated[float | None, _real(help="Classifier-free guidance; 1 is off.", default=1)] = None
    cfg_negative_prompt: Annotated[
        str | None, _real(help="The prompt that guidance steers away from.", metavar="TEXT")
    ] = None

    def load(self) -> Sampling | None:
        if not (settings := given(self)):
            return None
        settings["logit_bias"] = dict(map(_bias, self.logit_bias or ()))
        return Sampling(**settings)


@dataclass(frozen=True)
class RayFlags:
    ray: Annotated[
        bool | None, _count("--ray", help="Run on the cluster at RAY_ADDRESS, or else on a local one.", metavar=None)
    ] = None
    actors: Annotated[int | None, _count("--actors", help="How many models.", default="as many as fit", min=1)] = None
    gpus: Annotated[
        float | None, _count("--actor-gpus", help="GPUs for each model, such as 1 or 0.25.", default=0, min=0)
    ] = None

    def __post_init__(self) -> None:
        if not self.ray and (self.actors or self.gpus):
            raise OptionError(f"{'--actors' if self.actors else '--actor-gpus'} needs --ray.")


def _bias(text: str) -> tuple[int, float]:
    if not (match := re.fullmatch(r"([0-9]{1,9})([-+](?:inf|[0-9]*\.?[0-9]+))", text)):
        raise OptionError(f"--logit-bias takes a token id, a sign and a number, such as 198+2 or 198-inf, not {text}.")
    return int(match[1]), float(match[2])
