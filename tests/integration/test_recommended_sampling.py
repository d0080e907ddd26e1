"""A file's `general.sampling.*` fills in what the user leaves out."""

import copy
import dataclasses
import math
import pickle
import re

import pytest

from structgen import Model, Sampling
from structgen.sampling.dry import BREAKERS
from structgen.sampling.order import ORDER
from tests.cli.running import run
from tests.integration.server.clients import Http, serving
from tests.tiny_models import write_model

KEYS = {"temp": 2.5, "top_k": 7, "top_p": 0.99, "min_p": 0.0, "penalty_last_n": 8, "penalty_repeat": 1.5}
FIELDS = {"temperature": 2.5, "top_k": 7, "top_p": 0.99, "min_p": 0.0, "repeat_last_n": 8, "repeat_penalty": 1.5}
PATTERN = "[a-z]{40}"


def load(folder, keys):
    metadata = {f"general.sampling.{key}": value for key, value in keys.items()}
    return Model(write_model(folder / "tiny.gguf", metadata=metadata), n_threads=1)


def text(model, sampling):
    return model("Hi", re.compile(PATTERN), sampling=sampling)


def reported(model, **settings):
    with serving(model, **settings) as url:
        return Http(url).get("/props").json["default_generation_settings"]["params"]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return load(tmp_path_factory.mktemp("plain"), {})


@pytest.fixture(scope="module")
def advised(tmp_path_factory):
    return load(tmp_path_factory.mktemp("advised"), KEYS)


@pytest.mark.parametrize(
    ("sampling", "given"),
    [
        (Sampling(seed=1), {}),
        (Sampling(seed=1, temperature=0.8), {"temperature": 0.8}),
        (Sampling(seed=1, top_k=40, repeat_penalty=1.0), {"top_k": 40, "repeat_penalty": 1}),
        (dataclasses.replace(Sampling(), seed=1), {}),
        (dataclasses.replace(Sampling(seed=1), top_k=40), {"top_k": 40}),
        (pickle.loads(pickle.dumps(Sampling(seed=1, top_k=40))), {"top_k": 40}),
        (copy.deepcopy(Sampling(seed=1, top_k=40)), {"top_k": 40}),
    ],
)
def test_a_setting_is_the_files_unless_it_is_given(advised, plain, sampling, given):
    assert text(advised, sampling) == text(plain, Sampling(seed=1, **FIELDS | given)) != text(plain, sampling)


def test_a_batch_follows_the_file_too(advised, plain):
    def texts(model, sampling):
        return [result.text for result in model.batch(["Hi"] * 2, re.compile(PATTERN), sampling=sampling)]

    assert texts(advised, Sampling(seed=1)) == texts(plain, Sampling(seed=1, **FIELDS))


def test_without_sampling_a_call_is_greedy_and_has_no_penalty(advised, plain):
    assert text(advised, None) == text(plain, None) != text(plain, Sampling(temperature=0, repeat_penalty=1.5))


@pytest.mark.parametrize(
    ("flags", "sampling"),
    [
        ([], None),
        (["--seed", "1"], Sampling(seed=1, **FIELDS)),
        (["--seed", "1", "--temp", "0.8"], Sampling(seed=1, **FIELDS | {"temperature": 0.8})),
    ],
)
def test_the_command_line_follows_the_file(advised, plain, flags, sampling):
    printed = run("generate", "Hi", "--regex", PATTERN, "-m", str(advised.path), "-t", "1", *flags).out
    assert printed.strip() == text(plain, sampling)


def test_a_request_comes_before_the_servers_settings_and_those_before_the_file(advised, plain):
    body = {"prompt": "Hi", "grammar": f"root ::= {PATTERN}", "seed": 1, "top_k": 40, "cache_prompt": False}
    settings, expected = Sampling(top_k=3, top_p=0.95), FIELDS | {"top_k": 40, "top_p": 0.95, "mirostat_tau": 5}
    with serving(advised, sampling=settings) as url:
        reply = Http(url).post("/completion", **body).json
    with serving(plain) as url:
        assert reply["content"] == Http(url).post("/completion", **body | expected).json["content"]
    assert reply["generation_settings"].items() >= expected.items()
    assert reported(advised, sampling=settings).items() >= (expected | {"top_k": 3}).items()


@pytest.mark.parametrize(
    ("keys", "fields", "warns"),
    [
        (
            {"mirostat": 2, "mirostat_tau": 3.0, "mirostat_eta": 0.5},
            {"mirostat": 2, "mirostat_tau": 3, "mirostat_eta": 0.5},
            False,
        ),
        ({"top_k": -1, "temp": -1.0, "penalty_last_n": -1}, {"top_k": 0, "temperature": 0, "repeat_last_n": 0}, False),
        ({"top_k": 20.0, "temp": "0.6", "xtc_probability": 0.0}, {"top_k": 20, "temperature": 0.6}, False),
        ({"sequence": "Top-K;temp", "top_k": 5, "top_p": 0.5}, {"top_k": 5, "top_p": 1, "min_p": 0}, False),
        ({"sequence": "temperature;top_k;top_p;min_p"}, {"samplers": "edtfykpxm"}, False),
        ({"sequence": "nonsense"}, {}, True),
        ({"top_p": 7.0, "top_k": 5}, {"top_k": 5}, True),
        ({"temp": math.nan, "top_k": math.inf, "min_p": "some", "mirostat": 9, "top_p": [0.5]}, {}, True),
        ({"penalty_repeat": 0.0, "top_k": True}, {}, True),
        ({"xtc_probability": 0.5, "xtc_threshold": 0.25}, {"xtc_probability": 0.5, "xtc_threshold": 0.25}, False),
    ],
)
def test_a_value_that_cannot_be_used_is_logged_and_spares_the_others(tmp_path, caplog, keys, fields, warns):
    expected = dataclasses.asdict(Sampling(**fields)) | {
        "seed": 0,
        "logit_bias": [],
        "dry_sequence_breakers": [*BREAKERS],
    }
    expected["samplers"] = [*(expected["samplers"] or ORDER)]
    assert reported(load(tmp_path, keys)).items() >= expected.items()
    assert ("ignoring" in caplog.text) == warns
