"""`Sampling`: how each token is drawn."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from structgen._internal.arguments import check_number, check_type, shown
from structgen.errors import Option, OptionError
from structgen.sampling.order import checked_order

T = TypeVar("T")


class _Default:
    """Marks a number that the user did not give. The mark is on the value, so that `dataclasses.replace` keeps it."""

    def __deepcopy__(self: Any, memo: object) -> Any:
        """`dataclasses.asdict` gives plain numbers, since YAML's writers refuse any other."""
        return self.real


class _DefaultInt(int, _Default): ...


class _DefaultFloat(float, _Default): ...


def _with_marked_defaults(cls: type[T]) -> type[T]:
    for name, value in list(vars(cls).items()):
        if name in cls.__annotations__ and isinstance(value, int | float):
            setattr(cls, name, _DefaultInt(value) if isinstance(value, int) else _DefaultFloat(value))
    return cls


@dataclass(frozen=True, kw_only=True)
@_with_marked_defaults
class Sampling:
    """How each token is drawn from those that the mask allows, with llama.cpp's names and defaults.

    `Sampling()` draws at random, while a call without `sampling` is greedy. A setting that you leave out takes the
    value that the model's file recommends under `general.sampling`, if it has one. A `seed` makes a run repeatable on
    one machine. The settings apply in this order:

    - `cfg_scale`, `cfg_negative_prompt`: guidance. A second sequence has the negative prompt in place of the last user
      turn, and the log-probabilities move `cfg_scale` times as far from its own. The two share the context.
    - `logit_bias`: adds to the logits of token ids. `-inf` bans a token, unless that would leave none.
    - `repeat_penalty`, `frequency_penalty`, `presence_penalty`: lower the last `repeat_last_n` sampled tokens, or all
      for -1. The prompt and forced tokens do not count.
    - `dry_multiplier`: lowers a token that would extend a repeat of `dry_allowed_length` tokens, and by `dry_base`
      times as much for each token more. It reads the last `dry_penalty_last_n` tokens, the prompt's too. No repeat runs
      across one of `dry_sequence_breakers`, by default a newline, `:`, `"` and `*`.
    - `top_k` (0 keeps all), `tfs_z`, `typical_p`, `top_p`, `min_p`: filters that keep the likelier tokens.
    - `xtc_probability`: how often to drop all but the last of the tokens that reach `xtc_threshold`.
    - `temperature`: 0 takes the best token that is left.

    A `mirostat` of 1 or 2 takes the place of the filters and XTC, with the target `mirostat_tau` and the rate
    `mirostat_eta`. `samplers` lists the steps that run after the biases, in your own order, and turns the others off.
    Their names are `penalties`, `dry`, `top_k`, `tfs_z`, `typ_p`, `top_p`, `min_p`, `xtc` and `temperature`, or as a
    string of letters `"edkfypmxt"`.

    >>> sampling = Sampling(temperature=0.5, top_k=20, seed=1)
    """

    temperature: float = 0.8
    top_k: int = 40
    top_p: float = 0.95
    min_p: float = 0.05
    typical_p: float = 1.0
    tfs_z: float = 1.0
    mirostat: int = 0
    mirostat_tau: float = 5.0
    mirostat_eta: float = 0.1
    repeat_penalty: float = 1.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0
    repeat_last_n: int = 64
    dry_multiplier: float = 0.0
    dry_base: float = 1.75
    dry_allowed_length: int = 2
    dry_penalty_last_n: int = 64
    dry_sequence_breakers: Sequence[str] | None = None
    xtc_probability: float = 0.0
    xtc_threshold: float = 0.1
    samplers: Sequence[str] | None = None
    logit_bias: Mapping[int, float] = field(default_factory=dict, hash=False)
    cfg_scale: float = 1.0
    cfg_negative_prompt: str = ""
    seed: int | None = None

    def __post_init__(self) -> None:
        for name, (kind, least, most) in _RANGES.items():
            value = getattr(self, name)
            if not _is_default(name, value):
                object.__setattr__(self, name, check_number(name, value, kind, least, most))
        object.__setattr__(self, "logit_bias", _checked_biases(self.logit_bias))
        for name, checked in _LISTS.items():
            if (items := getattr(self, name)) is not None:
                object.__setattr__(self, name, checked(items))
        if check_type("cfg_negative_prompt", self.cfg_negative_prompt, str) and self.cfg_scale == 1:
            raise OptionError(
                Option("cfg_negative_prompt"),
                " has no effect while ",
                Option("cfg_scale"),
                " is 1. Try ",
                Option("cfg_scale", 1.5),
                ".",
            )

    def __deepcopy__(self, memo: object) -> Self:
        return dataclasses.replace(self)


# The bounds on penalties and biases are far beyond any use, and keep every logit finite.
_RANGES: dict[str, tuple[Any, float, float]] = {
    "temperature": (float, 0, math.inf),
    "top_k": (int, 0, math.inf),
    "top_p": (float, 0, 1),
    "min_p": (float, 0, 1),
    "typical_p": (float, 0, 1),
    "tfs_z": (float, 0, 1),
    "mirostat": (int, 0, 2),
    "mirostat_tau": (float, 0, 100),
    "mirostat_eta": (float, 0, 100),
    "repeat_penalty": (float, 0.01, 100),
    "frequency_penalty": (float, -100, 100),
    "presence_penalty": (float, -100, 100),
    "repeat_last_n": (int, -1, math.inf),
    "dry_multiplier": (float, 0, 100),
    "dry_base": (float, 1, 100),
    "dry_allowed_length": (int, 0, math.inf),
    "dry_penalty_last_n": (int, -1, math.inf),
    "xtc_probability": (float, 0, 1),
    "xtc_threshold": (float, 0, 1),
    "cfg_scale": (float, 0, 100),
    "seed": (int, 0, math.inf),
}
_LARGEST_BIAS = 1_000_000
_MOST_BREAKERS, _LONGEST_BREAKER = 64, 256


def with_defaults(sampling: Sampling, defaults: Sampling) -> Sampling:
    """The settings in effect: each one that `sampling` was not given is that of `defaults`, and counts as given."""
    missing = (name for name in _RANGES if isinstance(getattr(sampling, name), _Default))
    lists = {name: getattr(defaults, name) for name in _LISTS if getattr(sampling, name) is None}
    return dataclasses.replace(sampling, **{name: getattr(defaults, name).real for name in missing}, **lists)


def given_settings(sampling: Sampling) -> dict[str, Any]:
    """What was given, with the commonest first. If that is nothing, it is still another choice than greedy."""
    values = {name: getattr(sampling, name) for name in ["temperature", "seed", *vars(sampling)]}
    given = {name: it for name, it in values.items() if it not in (None, "", {}) and not isinstance(it, _Default)}
    return given or {"temperature": None}


def offset_seed(sampling: Sampling, offset: int) -> Sampling:
    """The settings for one of several samples or texts: number `offset` uses the seed plus `offset`."""
    return sampling if sampling.seed is None else dataclasses.replace(sampling, seed=sampling.seed + offset)


def _is_default(name: str, value: object) -> bool:
    """One field's default, passed to another, is a given value like any other."""
    default = getattr(Sampling, name)
    return type(value) is type(default) and value == default


def _checked_biases(biases: object) -> dict[int, float]:
    if not isinstance(biases, Mapping):
        raise OptionError(Option("logit_bias"), f" must map token ids to numbers, not be {shown(biases)}")
    for token, bias in biases.items():
        check_number("a token id in logit_bias", token, int, 0, of="logit_bias")
        if bias != -math.inf:
            name = f"logit_bias[{token}], unless it is -inf,"
            check_number(name, bias, float, -_LARGEST_BIAS, _LARGEST_BIAS, of="logit_bias")
    return {int(token): float(bias) for token, bias in biases.items()}


def _checked_breakers(breakers: object) -> tuple[str, ...]:
    option = Option("dry_sequence_breakers")
    if not isinstance(breakers, list | tuple) or len(breakers) > _MOST_BREAKERS:
        raise OptionError(option, f" must be a list of at most {_MOST_BREAKERS} strings, not {shown(breakers)}")
    for index, it in enumerate(breakers):
        if not isinstance(it, str) or len(it) > _LONGEST_BREAKER or it.encode(errors="replace").decode() != it:
            raise OptionError(option, f"[{index}] must be a text of at most {_LONGEST_BREAKER} characters")
    return tuple(filter(None, breakers))


_LISTS = {"samplers": checked_order, "dry_sequence_breakers": _checked_breakers}
GREEDY = Sampling(temperature=0)
