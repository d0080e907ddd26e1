import dataclasses
import math
import pickle

import numpy as np
import pytest
import yaml

from structgen.errors import OptionError
from structgen.sampling import Sampling, with_defaults

OTHERS = "logit_bias", "cfg_negative_prompt", "samplers", "dry_sequence_breakers"
NUMERIC = [field.name for field in dataclasses.fields(Sampling) if field.name not in OTHERS]


@pytest.mark.parametrize("name", NUMERIC)
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, -1000, 10**400, "1", True, [1]])
def test_every_number_is_checked_and_named(name, value):
    with pytest.raises(OptionError, match=f"^{name} must be"):
        Sampling(**{name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("temperature", None),
        ("top_k", 1.5),
        ("top_p", 1.01),
        ("mirostat", 3),
        ("repeat_penalty", 0),
        ("seed", -1),
        ("presence_penalty", 100.01),
        ("logit_bias", {1: 1_000_001}),
        ("logit_bias", [1, 2]),
        ("logit_bias", {"a": 1}),
        ("logit_bias", {-1: 1}),
        ("logit_bias", {1: math.nan}),
        ("logit_bias", {1: math.inf}),
        ("samplers", "kz"),
        ("samplers", ["top_k", "top-k"]),
        ("samplers", [["top_k"]]),
        ("samplers", {"top_k"}),
        ("dry_base", 0.5),
        ("dry_sequence_breakers", "abc"),
        ("dry_sequence_breakers", ["a"] * 65),
        ("dry_sequence_breakers", ["a" * 257]),
        ("dry_sequence_breakers", ["\ud800"]),
        ("cfg_negative_prompt", 5),
        ("cfg_negative_prompt", "with no cfg_scale"),
    ],
)
def test_a_bad_value_names_its_field(name, value):
    with pytest.raises(OptionError, match=name):
        Sampling(**{name: value})


def test_settings_are_values():
    biases = {np.int32(1): -math.inf}
    sampling = Sampling(temperature=np.float32(0.5), top_k=np.int64(3), logit_bias=biases)
    biases[2] = 1
    same = Sampling(temperature=0.5, top_k=3, logit_bias={1: -math.inf})
    assert {sampling} == {pickle.loads(pickle.dumps(same))}


def test_a_default_reads_as_the_plain_number():
    given = Sampling(temperature=0.8, top_k=40)
    assert {Sampling()} == {given}
    assert (repr(Sampling()), str(Sampling().top_k), Sampling().temperature) == (repr(given), "40", 0.8)
    assert Sampling(**yaml.safe_load(yaml.safe_dump(dataclasses.asdict(Sampling())))) == given


def test_one_fields_default_is_checked_and_kept_as_anothers_value():
    with pytest.raises(OptionError, match="top_p"):
        Sampling(top_p=Sampling().top_k)
    assert with_defaults(Sampling(top_p=Sampling().temperature), Sampling(top_p=0.5)).top_p == 0.8
