import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from structgen import Model
from structgen.backends.llamacpp.hub import DEFAULT_MODEL, earlier_file, pull
from structgen.errors import ModelError, StateError
from tests.backends.llamacpp.hub.checkpoints import CONFIG, TEMPLATE, checkpoint_files, random_weights, save

PULL = "import sys, structgen.backends.llamacpp.hub; print(structgen.backends.llamacpp.hub.pull(sys.argv[1]))"


@pytest.fixture
def model(tmp_path):
    """The bytes of a small GGUF file, whose last tensor ends where the file does."""
    writer = gguf.GGUFWriter(tmp_path / "made.gguf", "llama")
    writer.add_custom_alignment(64)
    writer.add_token_list(["a", "bc", "é"])
    writer.add_token_scores([0.5, 1.5, 2.5])
    writer.add_tensor("norm", np.ones(5, np.float32))
    kind = gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor("matrix", gguf.quantize(np.ones((32, 32), np.float32), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return (tmp_path / "made.gguf").read_bytes()


def start(source, script=PULL):
    command = [sys.executable, "-c", script, str(source)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def test_a_cache_of_format_version_1_still_opens_without_the_hub(cache, hub, monkeypatch):
    sample = Path(__file__).with_name("converted-v1.gguf")
    converted = "converted-v1/owner--name-Q8_0.gguf"
    save(cache / "converted-v1", {Path(converted).name: sample.read_bytes()})
    save(cache / "downloads-v1", {"owner--name+Q8_0.path": sample.with_name("download-v1.path").read_bytes()})
    monkeypatch.chdir(sample.parent)  # The record's path is relative, so that it holds in any checkout.
    assert (pull("owner/name"), pull("owner/name:Q8_0").absolute()) == (cache / converted, sample)
    with Model("owner/name", n_threads=1) as model:
        assert model("hi 1234", re.compile("[a-z]{4}")) == "dttt"


def as_converted_by_version_1(path):
    """Leaves the cache as the first release would have, had it made these bytes."""
    earlier = save(path.parents[1] / "converted-v1", {path.name: path.read_bytes()}) / path.name
    path.unlink()
    return earlier


def test_a_file_that_version_1_converted_wrongly_is_converted_again_from_the_same_commit(hub):
    hub.repositories["o/m"] = checkpoint_files()
    earlier = as_converted_by_version_1(pull("o/m"))
    stored = earlier.read_bytes()
    hub.repositories["o/m"]["chat_template.jinja"] = b"newer"  # Version 1 never asked for it.
    hub.requests.clear()
    assert gguf.GGUFReader(pull("o/m")).fields["tokenizer.chat_template"].contents() == "newer"
    assert (earlier.read_bytes(), [path for _, path in hub.requests if "/main/" in path]) == (stored, [])


def test_without_the_hub_version_1s_file_serves_after_one_try(hub):
    hub.repositories["o/m"] = checkpoint_files()
    earlier = as_converted_by_version_1(pull("o/m"))
    hub.failures["config.json"] = (503, None)
    hub.requests.clear()
    assert (pull("o/m"), len(hub.requests)) == (earlier, 1)


def test_a_newer_commit_in_the_hubs_cache_does_not_change_the_model(hub, tmp_path):
    hub.repositories["o/m"] = checkpoint_files()
    earlier = as_converted_by_version_1(pull("o/m"))
    save(tmp_path / "hub" / "models--o--m", {"refs/main": b"0" * 40, f"snapshots/{'0' * 40}/config.json": b"{}"})
    assert pull("o/m").parent.name == "converted-v2"
    assert pull("o/m").samefile(earlier)


def test_version_1s_file_is_known_and_kept_though_it_ignored_a_template(tmp_path):
    folder = save(tmp_path / "m", checkpoint_files())
    earlier = as_converted_by_version_1(pull(folder))
    pull(save(folder, {"additional_chat_templates/tool_use.jinja": b"tools"}))
    assert earlier_file(str(folder)) == earlier


def test_a_state_of_version_1s_file_opens_with_the_new_one(tmp_path, cache):
    folder = save(tmp_path / "m", checkpoint_files() | {"generation_config.json": b'{"temperature": 0.5}'})
    without_sampling = pull(save(tmp_path / "other" / "m", checkpoint_files()))
    earlier = save(cache / "converted-v1", {pull(folder).name: without_sampling.read_bytes()}) / pull(folder).name
    state = Model(earlier, n_threads=1).save_state("hi 1234 hi")
    with Model(folder, n_threads=1) as model:
        model.restore_state(state)
        assert model.save_state().tokens == state.tokens
        earlier.unlink()
        with pytest.raises(StateError, match="another model"):
            model.restore_state(state)


def test_a_file_that_version_1_converted_rightly_keeps_its_bytes_and_takes_no_more_room(tmp_path):
    folder = save(tmp_path / "m", checkpoint_files())
    earlier = as_converted_by_version_1(pull(folder))
    assert pull(folder).samefile(earlier)


def test_the_converter_makes_the_bytes_that_version_1_made(tmp_path):
    """Saved states and `.resume` files know their model by them."""
    made = pull(save(tmp_path / "m", checkpoint_files())).read_bytes()
    assert hashlib.sha256(made).hexdigest() == "dffb148a1daa2caa5c1cf386122d50f561fc2b1a4598206d2acbf287f3376c33"


@pytest.mark.parametrize("damage", [b"", b"/", b"\0\0", b"x" * 5000, b"/gone.gguf"], ids=lambda data: repr(data[:10]))
def test_a_damaged_record_of_a_download_is_written_again(cache, hub, model, damage):
    hub.repositories["o/m"] = {"m-Q8_0.gguf": model}
    path, record = pull("o/m:Q8_0"), cache / "downloads-v1" / "o--m+Q8_0.path"
    record.write_bytes(damage)
    assert (pull("o/m:Q8_0"), record.read_bytes()) == (path, os.fsencode(path))


def test_importing_the_hub_loads_nothing_heavy():
    heavy = {"gguf", "huggingface_hub", "llama_cpp"}
    script = f"import sys, structgen.backends.llamacpp.hub; print({heavy} & set(sys.modules))"
    assert start("", script).communicate()[0] == "set()\n"


def test_a_file_is_its_own_answer(tmp_path, model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "owner", {"name": model})
    assert pull("owner/name") == pull(Path("owner/name")) == tmp_path / "owner" / "name"


def test_a_folder_with_one_gguf_file_stands_for_it(tmp_path, model):
    assert pull(save(tmp_path / "m", {"a.gguf": model, "mmproj-a.gguf": model})).name == "a.gguf"


def test_a_file_cut_anywhere_is_refused(tmp_path, model):
    for size in range(4, len(model), 7):
        with pytest.raises(ModelError, match=r"cut\.gguf is truncated"):
            pull(save(tmp_path, {"cut.gguf": model[:size]}) / "cut.gguf")


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(offset=st.integers(4, 300), damage=st.binary(min_size=1, max_size=8))
def test_a_damaged_header_is_passed_on_or_refused_by_name(tmp_path, model, offset, damage):
    path = save(tmp_path, {"odd.gguf": model[:offset] + damage + model[offset + len(damage) :]}) / "odd.gguf"
    try:
        answer = pull(path)
    except ModelError as error:
        answer = error
    assert str(answer).startswith(str(path))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.gguf", b"", "it is empty"),
        ("m.gguf", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.gguf", b"<!DOCTYPE html>", "a web page"),
        ("m.gguf", b"GGUF\x01" + bytes(40), "version 1 is not supported"),
        ("model.safetensors", bytes(40), "name their folder"),
    ],
)
def test_other_files_are_told_from_models(tmp_path, name, content, message):
    with pytest.raises(ModelError, match=message):
        pull(save(tmp_path, {name: content}) / name)


@pytest.mark.parametrize("source", ["missing.gguf", "models/missing.gguf", "./a/b", "a/b/c", Path("a/b"), "x" * 5000])
def test_a_mistyped_path_never_reaches_the_hub(hub, source):
    with pytest.raises(ModelError, match=re.escape(str(source))):
        pull(source)
    assert hub.requests == []


def test_any_part_of_a_split_file_stands_for_the_first(tmp_path, model):
    folder = save(tmp_path / "m", {f"m-0000{part}-of-00002.gguf": model for part in (1, 2)})
    assert pull(folder / "m-00002-of-00002.gguf") == pull(folder) == folder / "m-00001-of-00002.gguf"
    (folder / "m-00002-of-00002.gguf").unlink()
    with pytest.raises(ModelError, match=r"m-00002-of-00002\.gguf is missing: the model has 2 parts"):
        pull(folder)


OFFERED = ["M-Q4_K_M.gguf", "M-Q6_K.gguf", "M-Q6_K_L.gguf", "M-BF16.gguf", "M-f16.gguf", "mmproj-M-f16.gguf"]
OFFERED += ["mtp-M-Q4_K_M.gguf", "eagle3-M-f16.gguf", "drafts/dflash-M-BF16.gguf", "M-dspark-Q8_0.gguf"]
OFFERED += ["Q6_K/M-Q6_K-00001-of-00002.gguf", "Q6_K/M-Q6_K-00002-of-00002.gguf"]
SPLIT = ["Q8_0/M-Q8_0-00001-of-00002.gguf", "Q8_0/M-Q8_0-00002-of-00002.gguf"]


@pytest.mark.parametrize(
    ("source", "can_list", "downloads"),
    [
        ("o/M-GGUF", True, ["M-Q4_K_M.gguf"]),
        ("o/M-GGUF:q6_k", True, ["M-Q6_K.gguf"]),
        ("o/M-GGUF:F16", True, ["M-f16.gguf"]),
        ("hf.co/o/M-GGUF:BF16", True, ["M-BF16.gguf"]),
        ("o/M-GGUF:Q8_0", True, [Path(part).name for part in SPLIT]),
        ("o/M-GGUF", False, ["M-Q4_K_M.gguf"]),
        ("o/M-GGUF:q6_k", False, ["M-Q6_K.gguf"]),
        ("o/M-GGUF:M-f16.gguf", False, ["M-f16.gguf"]),
        (f"o/M-GGUF:{SPLIT[0]}", False, [Path(part).name for part in SPLIT]),
    ],
)
def test_only_the_chosen_file_is_downloaded_and_only_once(hub, model, source, can_list, downloads):
    hub.repositories["o/M-GGUF"] = {name: model + name.encode() for name in OFFERED + SPLIT}
    hub.can_list = can_list
    path = pull(source)
    assert (path.name, hub.downloads()) == (downloads[0], downloads)
    hub.requests.clear()
    assert (pull(source), hub.requests) == (path, [])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("o/gguf:Q2_K", r"has no Q2_K file\. Name one of: a-Q5_0\.gguf, b-Q5_0\.gguf"),
        ("o/gguf:Q5_0", "several Q5_0 files"),
        ("o/gguf", "several GGUF files"),
        ("o/gguf:c.gguf", r"offers no c\.gguf"),
        ("o/gguf@v9", "has no revision v9"),
        ("o/weights:Q4_K_M", "Leave out :Q4_K_M"),
        ("o/half", r"h-00002-of-00002\.gguf is missing"),
        ("o/cut", "is truncated"),
        ("o/nothing", "no such repository"),
    ],
)
def test_a_repository_that_cannot_answer_says_why(hub, model, source, message):
    hub.repositories = {
        "o/gguf": {"a-Q5_0.gguf": model, "b-Q5_0.gguf": model},
        "o/weights": checkpoint_files(),
        "o/half": {"h-00001-of-00002.gguf": model},
        "o/cut": {"c.gguf": model[:-1]},
    }
    with pytest.raises(ModelError, match=message):
        pull(source)


@pytest.mark.parametrize("draft", ["mtp-", "eagle3-", "dflash-", "dspark-"])
def test_a_draft_head_is_taken_only_by_its_own_name(hub, tmp_path, model, draft):
    hub.repositories["o/m"] = files = {"M-MTP-Q5_0.gguf": model, f"{draft}M-Q4_K_M.gguf": model}
    assert pull("o/m").name == pull(save(tmp_path / "m", files)).name == "M-MTP-Q5_0.gguf"
    assert pull(f"o/m:{draft}M-Q4_K_M.gguf").name.startswith(draft)


def pulled_offline(source):
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}  # Older clients read it only once, hence the new process.
    done = subprocess.run([sys.executable, "-c", PULL, source], capture_output=True, text=True, env=environment)
    return done.stdout.strip() or done.stderr


@pytest.mark.parametrize("source", ["o/m", "o/m:q5_0"])
def test_offline_a_file_that_another_tool_downloaded_is_found(hub, model, source):
    hub.repositories["o/m"] = {"odd/name-Q5_0.gguf": model, "mtp-Q4_K_M.gguf": model}
    path, _ = (hf_hub_download("o/m", name) for name in hub.repositories["o/m"])
    assert pulled_offline(source) == path
    assert "has no Q2_K file. Name one of: odd/name-Q5_0.gguf" in pulled_offline("o/m:Q2_K")


def test_offline_weights_that_another_tool_downloaded_are_converted(hub):
    hub.repositories["o/m"] = checkpoint_files()
    for name in hub.repositories["o/m"]:
        hf_hub_download("o/m", name)
    assert Path(pulled_offline("o/m")).read_bytes() == pull("o/m").read_bytes()


def test_offline_a_download_without_its_template_is_not_converted(hub):
    hub.repositories["o/m"] = files = checkpoint_files() | {"tokenizer_config.json": b'{"eos_token": "<|end|>"}'}
    for name in files:
        hf_hub_download("o/m", name)
    assert "ModelError: o/m: cannot download" in pulled_offline("o/m")


def test_a_gated_repository_asks_for_a_token(hub, model):
    hub.repositories["o/m"], hub.failures["m.gguf"] = {"m.gguf": model}, (403, "GatedRepo")
    with pytest.raises(ModelError, match=r"gated.*HF_TOKEN"):
        pull("o/m")


def test_no_network_the_first_time_is_said_plainly():
    assert re.search(r"ModelError: o/m: cannot download config\.json: .*offline", pulled_offline("o/m"))


def test_a_revision_is_a_model_of_its_own(hub, model):
    hub.repositories = {"o/m": {"m.gguf": model + b"new"}, "o/m@v1": {"m.gguf": model + b"old"}}
    assert [pull(name).read_bytes()[-3:] for name in ("o/m", "o/m@v1", "o/m")] == [b"new", b"old", b"new"]


@pytest.mark.parametrize("can_list", [True, False])
@pytest.mark.parametrize("shards", [1, 3])
def test_weights_are_converted_once_and_need_no_network_again(hub, cache, can_list, shards):
    hub.repositories[DEFAULT_MODEL], hub.can_list = checkpoint_files(shards=shards), can_list
    path = pull()
    # Later releases look here, and must find what this one wrote.
    assert path == cache / "converted-v2" / f"{DEFAULT_MODEL.replace('/', '--')}-Q8_0.gguf"
    assert gguf.GGUFReader(path).fields["structgen.converter_version"].contents() == 1
    written = path.stat().st_mtime_ns
    hub.requests.clear()
    assert (pull().stat().st_mtime_ns, hub.requests) == (written, [])


def test_a_first_run_says_what_it_fetches_its_size_and_where_it_goes(hub, cache, tmp_path, capsys):
    hub.repositories["o/m"] = files = checkpoint_files()
    pull("o/m")
    download, conversion = capsys.readouterr().err.splitlines()
    size = f"{len(files['model.safetensors']) / 1000:.1f} kB"
    assert download == f"Downloading model.safetensors of o/m ({size}) to {tmp_path / 'hub'}"
    assert re.fullmatch(rf"Converting o/m for llama.cpp \([\d.]+ kB\) to {cache / 'converted-v2'}", conversion)
    shutil.rmtree(cache)
    pull("o/m")
    assert capsys.readouterr().err.splitlines() == [conversion]


def test_a_download_is_silent_if_progress_bars_are_off(hub, model, monkeypatch, capsys):
    monkeypatch.setattr(sys.modules["huggingface_hub.utils.tqdm"], "HF_HUB_DISABLE_PROGRESS_BARS", True)
    hub.repositories["o/m"] = {"m-Q8_0.gguf": model}
    assert pull("o/m").read_bytes() == model
    assert capsys.readouterr().err == ""


def test_an_unsupported_model_is_refused_before_its_weights_are_downloaded(hub):
    hub.repositories["o/m"] = checkpoint_files(tokenizer={"pre_tokenizer": {"type": "Whitespace"}})
    with pytest.raises(ModelError, match="Whitespace"):
        pull("o/m")
    assert "model.safetensors" not in hub.downloads()


def test_a_failed_download_is_not_taken_for_a_model_without_a_template(hub):
    hub.repositories["o/m"] = checkpoint_files(settings={"chat_template": None})
    hub.repositories["o/m"]["chat_template.jinja"] = TEMPLATE.encode()
    hub.failures["chat_template.jinja"] = (501, None)
    with pytest.raises(ModelError, match=r"cannot download chat_template\.jinja"):
        pull("o/m")
    hub.failures.clear()
    assert gguf.GGUFReader(pull("o/m")).fields["tokenizer.chat_template"].contents() == TEMPLATE


@pytest.mark.parametrize("source", ["o/gguf", "o/weights"])
def test_a_damaged_cache_is_mended(hub, model, source):
    hub.repositories = {"o/gguf": {"m.gguf": model}, "o/weights": checkpoint_files()}
    whole = pull(source).read_bytes()
    os.truncate(pull(source), len(whole) - 100)
    assert pull(source).read_bytes() == whole


def test_a_changed_folder_is_converted_again_in_place_of_the_old(tmp_path, cache):
    folder = save(tmp_path / "m", checkpoint_files())
    other = pull(save(tmp_path / "elsewhere" / "m", checkpoint_files()))
    before = pull(folder).read_bytes()
    after = pull(save(folder, checkpoint_files(weights=random_weights(CONFIG, seed=1))))
    assert after.read_bytes() != before
    assert set(cache.rglob("*.gguf")) == {after, other}


def test_a_cache_that_cannot_be_written_is_named(tmp_path, cache):
    cache.write_text("a file in the folder's place")
    with pytest.raises(ModelError, match=re.escape(str(cache))):
        pull(save(tmp_path / "m", checkpoint_files()))


def test_processes_that_pull_at_once_share_the_work(hub):
    hub.repositories["o/m"] = checkpoint_files()
    hub.stalls.add("model.safetensors")
    script = f"import logging, sys; logging.basicConfig(stream=sys.stdout, format='%(message)s'); {PULL}"
    first = start("o/m")
    assert hub.stalled.wait(60)
    second = start("o/m", script)
    assert second.stdout.readline().startswith("Waiting for another process")
    hub.resume.set()
    assert first.communicate()[0] == second.communicate()[0] == f"{pull('o/m')}\n"
    assert hub.downloads().count("model.safetensors") == 1


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_download_leaves_no_model_and_the_next_succeeds(hub, cache, interruption):
    hub.repositories["o/m"] = checkpoint_files()
    hub.stalls.add("model.safetensors")
    # A shell that starts the tests in the background has them ignore SIGINT.
    process = start("o/m", f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {PULL}")
    assert hub.stalled.wait(60)
    process.send_signal(interruption)
    assert process.communicate()[0] == ""
    assert not list(cache.rglob("*.gguf"))
    hub.resume.set()
    assert len(gguf.GGUFReader(pull("o/m")).tensors) == len(random_weights(CONFIG))


def test_a_conversion_killed_while_writing_leaves_no_model_and_the_next_succeeds(tmp_path, cache):
    folder = save(tmp_path / "m", checkpoint_files())
    start(folder, f"import gguf, os; gguf.GGUFWriter.write_tensor_data = lambda *_: os._exit(1); {PULL}").communicate()
    assert (len(list(cache.rglob("*.partial"))), list(cache.rglob("*.gguf"))) == (1, [])
    assert len(gguf.GGUFReader(pull(folder)).tensors) == len(random_weights(CONFIG))
    assert not list(cache.rglob("*.partial"))
