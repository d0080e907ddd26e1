import json
import os
import re
import signal
import subprocess
import sys

import pytest

from structgen.cli import main
from structgen.model import backend_of

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}

EVEN = """
from pydantic import BaseModel, field_validator

class Even(BaseModel):
    a: int

    @field_validator("a")
    def is_even(cls, a):
        assert a % 2 == 0
        return a
"""


@pytest.fixture
def run(request, tiny, monkeypatch, capsys):
    if "script" in request.fixturenames:
        script = request.getfixturevalue("script")
        monkeypatch.setattr(
            "structgen.cli.remote_flags.Model",
            lambda chat_template=None, **_: script.variant(chat_template=chat_template),
        )

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["structgen", "generate", "-m", str(tiny.path), "-t", "1", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run


def test_the_answer_alone_goes_to_standard_output(run, script, tmp_path):
    script.wants('{"a": "red"}')
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    (tmp_path / "shapes_for_generate.py").write_text("Shape = dict[str, str]")
    for flags in (
        ["-j", json.dumps(SCHEMA)],
        ["--json-schema", str(tmp_path / "schema.json")],
        ["--type", f"{tmp_path}/shapes_for_generate.py:Shape"],
    ):
        assert run("Hi", *flags) == (0, '{"a": "red"}\n', "")


def test_a_types_validator_is_met_although_the_answer_streams(run, script, tmp_path):
    script.wants('{"a": 3}', '{"a": 4}')
    (tmp_path / "even_for_generate.py").write_text(EVEN)
    assert run("Hi", "--type", f"{tmp_path}/even_for_generate.py:Even") == (0, '{"a": 4}\n', "")


def test_reasoning_goes_to_standard_error(run, script):
    script.wants("Let me think step by step.\nab\nFinal answer:\n12")
    assert run("Hi", "--think", "--regex", r"\d+") == (0, "12\n", "ab\n")


def test_a_limit_gives_a_valid_answer_and_a_status_of_its_own(run, script):
    script.wants(json.dumps({"a": "red" * 99}))
    status, out, err = run("Hi", "-j", json.dumps(SCHEMA), "-n", "9")
    assert (status, json.loads(out)["a"][:3]) == (3, "red")
    assert "limit" in err


def test_sampler_flags_reach_the_samplers(run, tiny):
    values = {"temp": 2, "top-k": 0, "top-p": 1, "min-p": 0, "typical": 0.99, "repeat-penalty": 1.1, "cfg-scale": 1.5}
    values |= {"dry-multiplier": 1, "dry-sequence-breaker": "none", "samplers": "temp;dry;penalties;typ_p;xtc"}
    flags = [f"--{name}={value}" for name, value in values.items()]
    flags += [
        f"--logit-bias={token}-inf" for token, piece in enumerate(backend_of(tiny).tokenizer.pieces) if b"a" in piece
    ]
    texts = [run("Hi", "--regex", "[a-h]{30}", *flags, "--seed", seed)[1] for seed in "121"]
    assert texts[0] == texts[2] != texts[1]
    assert re.fullmatch("([b-h]{30}\n){3}", "".join(texts))


def test_a_template_gets_its_variables(run, script):
    flags = "--chat-template", "{{ tone }}{{ messages[0].content }}", "--regex", "[xy]", "--chat-template-kwargs"
    assert run("Hi", *flags, '{"tone": "ab"}')[0] == 0
    assert script.seen.startswith(b"<s>abHi")
    assert "takes a JSON object" in run("Hi", *flags, "{")[2]


def test_a_chat_template_may_be_inline(run, script):
    assert run("Hi", "--chat-template", "ab{{ messages[0].content }}", "-fa", "off", "--regex", "[xy]")[0] == 0
    assert script.seen.startswith(b"<s>abHi")


def test_details_are_one_json_object(run, script):
    script.wants("red blue. END")
    details = json.loads(run("Hi", "--stop-regex", r"\. [A-Z]", "--logprobs", "2")[1])
    assert (details["text"], details["finish_reason"]) == ("red blue", "stop")
    assert [entry["piece"] for entry in details["logprobs"]] == ["red", " ", "blue"]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["-j", '{"type": 5}'], "/type"),
        (["-m", "missing.gguf"], "missing.gguf"),
        (["-c", "8"], "no room in a context of 8"),
        (["--temp", "nan"], "temperature"),
        (["--logit-bias", "red"], "--logit-bias"),
        (["--stop-regex", "("], "--stop-regex"),
        (["--stop", "caf\udce9"], "lone surrogate"),
        (["--raw", "--system", "Be brief."], "--system"),
        (["--no-cache", "--prompt-cache", "state"], "--no-cache"),
        (["--chat-template", "chatml", "--chat-template-file", "a.jinja"], "not both"),
    ],
)
def test_bad_input_is_a_message_and_a_status(run, flags, reason):
    status, out, err = run("Hi", *flags)
    assert (status, out) == (2, "")
    assert err.startswith("error: ")
    assert reason in err


def test_the_answer_streams_and_ctrl_c_ends_it_cleanly(model_path):
    command = [sys.executable, "-m", "structgen", "generate", "-", "-m", model_path, "--regex", "([a-z]{2,9} ){1500}"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*command, "-t", "1"], **pipes) as process:
        process.stdin.write(b"Tell a story.")
        process.stdin.close()
        assert process.stdout.read(2).isalpha()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert b"Traceback" not in process.stderr.read()


@pytest.mark.parametrize("flags", [[], ["--details"]])
def test_the_answer_is_utf_8_whatever_the_locale(tiny, flags):
    command = [sys.executable, "-m", "structgen", "generate", "Hi", "-m", tiny.path, "--regex", r"\u8a9e\xe9", *flags]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert "語é" in done.stdout.decode()


def test_pull_prints_the_path_of_the_model(model_path):
    command = [sys.executable, "-m", "structgen", "pull", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == f"{model_path}\n"


def test_a_prompt_cache_saves_the_next_run_its_reading(run, tmp_path):
    flags = ["--regex", "red:[x.]{3}", "--stats", "--seed", "1", "--prompt-cache", str(tmp_path / "state")]
    first, second, third = (run("ab ba " * 9 + tail, *flags) for tail in "112")
    assert first[:2] == second[:2]
    counts = [
        re.search(r"prompt: (\d+) tokens \((\d+) cached, (\d+) read\)", err) for *_, err in (first, second, third)
    ]
    total = int(counts[0][1])
    assert [int(count[3]) for count in counts[:2]] == [total, 0]
    assert 0 < int(counts[2][3]) < total / 3
    assert re.search(r"output: 7 tokens \(3 sampled, 4 forced\) in [\d.]+ s, [\d,.]+ tokens/s", first[2])


def test_a_prompt_cache_never_overwrites_another_file(run, load_tiny, tmp_path):
    (tmp_path / "notes").write_text("Dear diary")
    load_tiny("mamba").save_state("ab").save(tmp_path / "other")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, reason in {"notes": "not a state", "other": "another model", "absent/state": "cannot write"}.items():
        status, out, err = run("Hi", "--prompt-cache", str(tmp_path / name))
        assert (status, out) == (2, "")
        assert str(tmp_path / name) in err
        assert reason in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
