"""The options that choose a model and its samplers, shared by every command that generates. Names are llama.cpp's."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints

import typer

from structgen.cli.pull import MODEL_HELP
from structgen.cli.text_files import read_text
from structgen.errors import OptionError
from structgen.model import Model
from structgen.sampling import Sampling

Command = Callable[..., None]


def takes(name: str, group: type) -> Callable[[Command], Command]:
    """Gives a typer command an option for each field of the dataclass `group`, gathered into its parameter `name`."""
    shared = get_type_hints(group, include_extras=True)
    keyword = inspect.Parameter.KEYWORD_ONLY

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**arguments: Any) -> None:
            gathered = group(**{field: arguments.pop(field) for field in shared})
            command(**arguments, **{name: gathered})

        own = inspect.signature(command, eval_str=True).parameters
        parameters = [parameter.replace(kind=keyword) for parameter in own.values() if parameter.name != name]
        parameters += [inspect.Parameter(field, keyword, default=None, annotation=shared[field]) for field in shared]
        gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gathering

    return decorate


def _model(*flags: str, help: str, **more: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Model", show_default=False, **more)


def _sampler(*flags: str, help: str, **more: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Sampling", show_default=False, **more)


@dataclass(frozen=True)
class ModelFlags:
    source: Annotated[str | None, _model("--model", "-m", help=MODEL_HELP, metavar="MODEL")] = None
    n_ctx: Annotated[int | None, _model("--ctx-size", "-c", help="Tokens of room for prompt and answer.")] = None
    n_threads: Annotated[int | None, _model("--threads", "-t", help="By default, the cores available.")] = None
    n_gpu_layers: Annotated[int | None, _model("--n-gpu-layers", "-ngl", help="By default, all.")] = None
    n_batch: Annotated[int | None, _model("--batch-size", "-b", help="Tokens read in one call. Default 256.")] = None
    n_parallel: Annotated[int | None, _model("--parallel", "-np", help="Requests run at once. Default 16.")] = None
    chat_template_file: Annotated[str | None, _model(help="A Jinja template to use instead.", metavar="FILE")] = None

    def load(self) -> Model:
        return Model(**self.arguments())

    def arguments(self) -> dict[str, Any]:
        given = _given(self)
        if path := given.pop("chat_template_file", None):
            given["chat_template"] = read_text(path)
        return given


@dataclass(frozen=True)
class SamplingFlags:
    temperature: Annotated[float | None, _sampler("--temp", "--temperature", help="0 is greedy. Default 0.8.")] = None
    seed: Annotated[int | None, _sampler("--seed", "-s", help="Makes a run repeatable.")] = None
    top_k: Annotated[int | None, _sampler(help="Keep the k best tokens; 0 keeps all. Default 40.")] = None
    top_p: Annotated[float | None, _sampler(help="Keep the best tokens up to this mass. Default 0.95.")] = None
    min_p: Annotated[float | None, _sampler(help="Keep tokens this likely beside the best. Default 0.05.")] = None
    typical_p: Annotated[float | None, _sampler("--typical", "--typical-p", help="Typical sampling's mass.")] = None
    tfs_z: Annotated[float | None, _sampler("--tfs", "--tfs-z", help="Tail-free sampling's z.")] = None
    mirostat: Annotated[int | None, _sampler(help="Use Mirostat 1 or 2 in place of the filters above.")] = None
    mirostat_tau: Annotated[float | None, _sampler("--mirostat-ent", help="Its target surprise. Default 5.")] = None
    mirostat_eta: Annotated[float | None, _sampler("--mirostat-lr", help="Its learning rate. Default 0.1.")] = None
    repeat_penalty: Annotated[float | None, _sampler(help="Scales down a recent token's logit.")] = None
    frequency_penalty: Annotated[float | None, _sampler(help="Subtracted for each recent use of a token.")] = None
    presence_penalty: Annotated[float | None, _sampler(help="Subtracted once for a recent token.")] = None
    repeat_last_n: Annotated[int | None, _sampler(help="The penalties' window; -1 is all. Default 64.")] = None
    logit_bias: Annotated[
        list[str] | None,
        _sampler("--logit-bias", "-l", help="Such as 198+2 or 198-inf. May be repeated.", metavar="ID±BIAS"),
    ] = None
    cfg_scale: Annotated[float | None, _sampler(help="Classifier-free guidance's strength; 1 is none.")] = None
    cfg_negative_prompt: Annotated[str | None, _sampler(help="The prompt that guidance steers away from.")] = None

    def load(self) -> Sampling | None:
        if not (given := _given(self)):
            return None
        given["logit_bias"] = dict(map(_bias, self.logit_bias or ()))
        return Sampling(**given)


def _given(flags: Any) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(flags).items() if value is not None}


def _bias(text: str) -> tuple[int, float]:
    if not (match := re.fullmatch(r"([0-9]{1,9})([-+](?:inf|[0-9]*\.?[0-9]+))", text)):
        raise OptionError(f"--logit-bias takes a token id, a sign and a number, such as 198+2 or 198-inf, not {text}.")
    return int(match[1]), float(match[2])
