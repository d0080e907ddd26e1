"""The routes that continue a text, and llama-server's others."""

import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from structgen import Sampling
from tests.integration.server.clients import Http

TURN = "<|im_start|>assistant\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("outside") / "slots"


@pytest.fixture(scope="module")
def own(serve, tiny, folder):
    folder.mkdir()
    return Http(serve(tiny, slot_save_path=folder, alias="mine", sampling=Sampling(temperature=0, top_k=3, seed=0)))


@pytest.mark.parametrize(
    ("fields", "content", "stop_type", "word"),
    [({}, "abc x.", "eos", ""), ({"stop": ["no", " x"]}, "abc", "word", " x"), ({"n_predict": 1}, "abc", "limit", "")],
)
def test_completion_says_why_it_stopped(http, script, fields, content, stop_type, word):
    script.wants("abc x.")
    reply = http.post("/completion", prompt=TURN, **fields).json
    assert (reply["content"], reply["stop_type"], reply["stopping_word"]) == (content, stop_type, word)
    *events, last = http.post("/completion", prompt=TURN, stream=True, **fields).events
    assert "".join(event["content"] for event in events) == content
    assert http.post("/detokenize", tokens=events[0]["tokens"]).json["content"] == events[0]["content"]
    assert [event["stop"] for event in [*events, last]] == [False] * len(events) + [True]
    assert (last["content"], last["stop_type"], last["tokens_predicted"]) == ("", stop_type, reply["tokens_predicted"])


@pytest.mark.parametrize(("prompt", "count"), [([50, 60], 2), ("<|im_start|>ab", 3), ("<s>ab", 2), (["ab", 60], 3)])
def test_a_prompt_is_given_a_bos_token_only_if_it_starts_with_a_text(http, prompt, count):
    assert http.post("/completion", prompt=prompt, n_predict=1).json["tokens_evaluated"] == count


def test_streamed_pieces_count_their_tokens(own):
    events = own.post("/completion", prompt=["a", "bbbb"], regex="[f-w]{3}", n_cmpl=2, stream=True).events
    for index, prompt_tokens in enumerate([2, 2, 5, 5]):
        counts = [(event["tokens_predicted"], event["tokens_evaluated"]) for event in events if event["index"] == index]
        assert counts == [(written, prompt_tokens) for written in (1, 2, 3, 3)]


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"lark": 'start: "p" "q"~2'}, "pqq"),
        ({"builtin": "iso-date"}, r"\d{4}-\d\d-\d\d"),
        ({"json_schema": {"const": {"a": [1, 2]}}, "whitespace": "compact"}, r'{"a":\[1,2]}'),
        ({"json_schema": {"const": {"a": [1, 2]}}, "whitespace": "spaced"}, r'{"a": \[1, 2]}'),
        ({"json_schema": {"type": "integer", "minimum": 0}, "max_digits": 1, "logit_bias": [["7", 99]]}, "7"),
        ({"json_schema": {"type": "integer"}, "max_digits": 0, "logit_bias": [["7", 99]], "n_predict": 30}, "7{30}"),
    ],
)
def test_each_constraint_of_the_command_line_is_a_field(own, fields, pattern):
    assert re.fullmatch(pattern, own.post("/completion", prompt="a", **fields).json["content"])


def test_pythons_keywords_are_fields(own, tiny, monkeypatch):
    calls, submit = [], tiny.submit
    monkeypatch.setattr(tiny, "submit", lambda *given, **options: calls.append(options) or submit(*given, **options))
    fields = {"think": False, "max_reasoning_tokens": 7, "max_tokens": 2, "time_limit": 99, "rewinds": 3}
    fields |= {"cache": False, "draft": False, "slot": 4, "describe": True, "parallel_tool_calls": False}
    assert own.chat(**fields).status == 200
    assert fields.items() <= calls[0].items()


def test_completion_has_llama_servers_keys(own):
    reply = own.post("/completion", prompt="abc", regex="[0-9]{3}", n_probs=2, min_p=0.5, seed=-1, n_keep=4).json
    assert reply.keys() == {
        *("index", "content", "tokens", "id_slot", "stop", "model", "tokens_predicted", "tokens_evaluated"),
        *("generation_settings", "prompt", "has_new_line", "truncated", "stop_type", "stopping_word"),
        *("tokens_cached", "timings", "completion_probabilities"),
    }
    assert own.post("/detokenize", tokens=reply["tokens"]).json["content"] == reply["content"]
    assert [len(entry["top_logprobs"]) for entry in reply["completion_probabilities"]] == [2] * len(reply["tokens"])
    settings, timings = reply["generation_settings"], reply["timings"]
    assert (reply["model"], settings["top_k"], settings["min_p"]) == ("mine", 3, 0.5)
    assert timings["cache_n"] + timings["prompt_n"] == reply["tokens_evaluated"]


def test_response_fields_select(own):
    fields = ["stop", "generation_settings/n_predict", "timings/none"]
    reply = own.post("/completion", prompt="a", n_predict=2, response_fields=fields)
    assert reply.json == {"stop": True, "generation_settings/n_predict": 2}


def test_other_servers_names_and_whole_floats_are_read(own):
    reply = own.post("/completion", prompt="a", n_predict=2.0, top_k=7.0, mirostat_mode=2, repetition_penalty=1.5)
    wanted = {"n_predict": 2, "top_k": 7, "mirostat": 2, "repeat_penalty": 1.5}
    assert wanted.items() <= reply.json["generation_settings"].items()


@pytest.mark.parametrize("samplers", ["tsdm", ["Temp", "top_n_sigma", "dry", "min-p"]])
def test_samplers_that_are_not_listed_are_off(own, samplers):
    fields = {"prompt": "a", "regex": "[a-z]{20}", "temperature": 5, "samplers": samplers, "cache": False}
    one, many = (own.post("/completion", **fields, top_k=k).json for k in (1, 40))
    assert (one["content"], one["generation_settings"]["samplers"]) == (
        many["content"],
        ["temperature", "dry", "min_p"],
    )


@pytest.mark.parametrize("fields", [{"dry_multiplier": 50, "dry_base": 0}, {"xtc_probability": 1, "xtc_threshold": 0}])
def test_dry_and_xtc_turn_even_a_greedy_model_and_keep_to_the_mask(own, fields):
    body = {"prompt": "a", "regex": "[xyz]{30}", "temperature": 0, "min_p": 0, "top_p": 1}
    plain, turned = (own.post("/completion", **body | more).json["content"] for more in ({}, fields))
    assert (len(turned), turned.strip("xyz")) == (30, "")
    assert turned != plain


def test_a_full_context_is_reported(own, tiny):
    reply = own.post("/completion", prompt=[1] + [100] * (tiny.n_ctx - 4), ignore_eos=True).json
    assert (reply["truncated"], reply["stop_type"], reply["tokens_predicted"]) == (True, "limit", 3)


@pytest.mark.parametrize(
    ("prompt", "echoed"),
    [([3, "ab", 3], "<|im_start|>ab<|im_start|>"), (["ab"], "ab"), (["ab", [3, "c"]], ["ab", "<|im_start|>c"])],
)
def test_a_prompt_may_mix_tokens_and_be_several(own, prompt, echoed):
    reply = own.post("/completion", prompt=prompt, n_predict=1).json
    assert ([one["prompt"] for one in reply] if isinstance(reply, list) else reply["prompt"]) == echoed


@pytest.mark.parametrize("parse_special", [True, False])
def test_a_prompt_is_read_as_tokenize_cuts_it(http, script, parse_special):
    tokens = http.post("/tokenize", content=TURN, add_special=True, parse_special=parse_special).json["tokens"]
    http.post("/completion", prompt=TURN, n_predict=1, parse_special=parse_special)
    assert script.tokens[: len(tokens)] == tokens
    assert (tokens[:2] == [1, 3]) == parse_special


def test_tokens_come_back_as_their_text(own):
    text = "<|im_start|>abc é日"
    assert own.post("/detokenize", **own.post("/tokenize", content=text).json).json == {"content": text}
    pieces = [token["piece"] for token in own.post("/tokenize", content=text, with_pieces=True).json["tokens"]]
    assert pieces == ["<|im_start|>", "abc", " ", "é", [0xE6], [0x97], [0xA5]]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_openai_completions_number_each_prompts_answers(client):
    fields = {"model": "m", "prompt": ["a", "bbbb"], "n": 2, "logprobs": 1, "extra_body": {"regex": "[éx]{4}[12]"}}
    reply = client.completions.create(**fields)
    assert [choice.index for choice in reply.choices] == [0, 1, 2, 3]
    for choice in reply.choices:
        assert re.fullmatch("[éx]{4}[12]", choice.text)
        assert (choice.logprobs.text_offset[-1], choice.logprobs.tokens[-1]) == (4, choice.text[-1])
    assert reply.usage.prompt_tokens == 2 + 5


def test_openai_completions_stream(http, script):
    script.wants("abc é x")
    fields = {"prompt": TURN, "temperature": 0, "logprobs": 0}
    whole = http.post("/v1/completions", **fields).json
    *events, totals, done = http.post(
        "/v1/completions", **fields, stream=True, stream_options={"include_usage": True}
    ).events
    choices = [event["choices"][0] for event in events]
    assert "".join(choice["text"] for choice in choices) == whole["choices"][0]["text"] == "abc é x"
    assert [offset for choice in choices for offset in choice["logprobs"]["text_offset"]] == [0, 3, 4, 5, 6]
    assert (choices[-1]["finish_reason"], done) == ("stop", "[DONE]")
    assert totals["usage"]["total_tokens"] == whole["usage"]["total_tokens"]


def test_props_and_health(own, tiny):
    props = own.get("/props").json
    assert (props["total_slots"], props["model_path"], props["bos_token"]) == (16, str(tiny.path), "<s>")
    assert "<|im_start|>" in props["chat_template"]
    assert props["default_generation_settings"]["n_ctx"] == tiny.n_ctx
    assert props["default_generation_settings"]["params"]["top_k"] == 3
    assert own.get("/health").json == {"status": "ok"}


def test_metrics_count_requests_and_tokens(http):
    def figures():
        families = text_string_to_metric_families(http.get("/metrics").text)
        return {(it.name, *it.labels.values()): it.value for family in families for it in family.samples}

    before = figures()
    http.post("/completion", prompt="a", n_predict=5, regex="[x.]{5}")
    http.post("/completion", prompt="a", regex="(")
    http.get("/no/such/path")
    grown = {key: value - before.get(key, 0) for key, value in figures().items()}
    assert grown["llamacpp:tokens_predicted_total",] == 5
    assert grown["llamacpp:n_decode_total",] >= 1
    for labels in ("/completion", "200"), ("/completion", "400"), ("other", "404"):
        assert grown["structgen_requests_total", *labels] == 1


def test_a_slot_is_saved_erased_and_restored(own, tiny, folder):
    tiny.clear_cache()
    prompt = "abc x. " * 9
    read = own.post("/completion", prompt=prompt, n_predict=0).json
    slot, length = read["id_slot"], read["tokens_evaluated"]
    assert (read["content"], read["tokens_predicted"]) == ("", 0)
    saved = own.post(f"/slots/{slot}?action=save", filename="chat-1.bin").json
    assert (saved["n_saved"], saved["n_written"]) == (length, (folder / "chat-1.bin").stat().st_size)
    assert own.request("POST", f"/slots/{slot}?action=erase").json == {"id_slot": slot, "n_erased": length}
    assert tiny.activity().cached_tokens == 0
    restored = own.post("/slots/5?action=restore", filename="chat-1.bin").json
    assert (restored["id_slot"], restored["n_restored"], restored["n_read"]) == (5, length, saved["n_written"])
    again = own.post("/completion", prompt=prompt, n_predict=1, id_slot=5).json
    assert (again["id_slot"], again["tokens_cached"]) == (5, length - 1)


@pytest.mark.parametrize("action", ["save", "restore"])
@pytest.mark.parametrize(
    "name", ["../out", "{outside}/out", "a/b", "..", ".", "", "a\\b", "a\0", "a\n", "é" * 150, "link"]
)
def test_a_slots_file_stays_in_its_folder(own, tiny, folder, action, name):
    target = folder.parent / "out"
    tiny.save_state("a").save(target)
    before = target.stat().st_ino
    if not (folder / "link").is_symlink():
        (folder / "link").symlink_to(target)
    reply = own.post(f"/slots/0?action={action}", filename=name.format(outside=folder.parent))
    assert (reply.status, reply.error["param"]) == (400, "filename")
    assert (sorted(folder.parent.iterdir()), target.stat().st_ino) == ([target, folder], before)


@pytest.mark.parametrize(
    ("path", "name", "param"),
    [
        ("/slots/16?action=save", "a", "id_slot"),
        ("/slots/x?action=erase", "a", "id_slot"),
        ("/slots/0", "a", "action"),
        ("/slots/0?action=save", None, "filename"),
        ("/slots/0?action=restore", "missing", "filename"),
        ("/slots/0?action=restore", "damaged", "filename"),
    ],
)
def test_a_bad_slot_request_names_its_fault(own, folder, path, name, param):
    (folder / "damaged").write_bytes(b"SGSTATE\n\x01")
    reply = own.post(path, filename=name)
    assert (reply.status, reply.error["param"]) == (400, param)
    assert str(folder) not in reply.text


def test_slots_are_off_without_a_folder(http):
    reply = http.post("/slots/0?action=erase")
    assert (reply.status, reply.error["type"]) == (501, "not_supported_error")
