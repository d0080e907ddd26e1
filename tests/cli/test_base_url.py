"""The commands, with a model on a server."""

import json
from pathlib import Path

import pytest

from tests.backends.openai.conftest import KEY, no_waiting, serve  # noqa: F401
from tests.backends.openai.fake_server import Fails
from tests.cli.running import in_scratch_folder, run, write  # noqa: F401

SCHEMA = json.dumps({"type": "object", "properties": {"name": {"type": ["string", "null"]}}, "required": ["name"]})
NAMES = ["Ada", "Alan", "Grace"]
EXTRACT = ("extract", "in.csv", "-j", SCHEMA, "-o", "out.jsonl", "-np", "1")


def last_word(body):
    return json.dumps({"name": body["messages"][-1]["content"].split()[-1]})


@pytest.fixture(autouse=True)
def files(in_scratch_folder, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MY_KEY", KEY)
    write({"in.csv": "text\n" + "".join(f"Dear {name}\n" for name in NAMES)})
    write({"labels.csv": "text,name\n" + "".join(f"Dear {name},{name}\n" for name in NAMES)})


def names():
    return [json.loads(line)["name"] for line in Path("out.jsonl").read_text().splitlines()]


def test_generate_prints_the_answer_and_sends_the_named_key(serve):  # noqa: F811
    server = serve('{"value": "1989"}')
    outcome = run(
        "generate", "When?", "--regex", "19..", "--base-url", server.url, "-m", "gpt", "--api-key-env", "MY_KEY"
    )
    assert (outcome, server.heads[-1][1]["Authorization"]) == ((0, "1989\n", ""), f"Bearer {KEY}")


def test_a_missing_key_says_how_to_give_one(serve):  # noqa: F811
    status, _, err = run("generate", "a", "--base-url", serve(Fails(401)).url, "-m", "gpt")
    assert (status, "--api-key-env NAME" in err) == (2, True)


def test_a_run_that_the_server_stops_resumes_with_that_model_alone_and_stores_no_key(serve):  # noqa: F811
    server = serve(last_word, Fails(429, code="insufficient_quota"))
    command = (*EXTRACT, "--report", "out.html", "--base-url", f"{server.url}?key={KEY}", "--api-key-env", "MY_KEY")
    assert (run(*command, "-m", "gpt").status, names()) == (2, ["Ada"])
    server.replies = [last_word]
    other = run(*command, "-m", "other")
    assert (other.status, "model" in other.err) == (2, True)
    resumed = run(*command, "-m", "gpt")
    assert (resumed.status, "resuming" in resumed.err, names()) == (0, True, NAMES)
    assert [path for path in Path().rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []


def test_an_option_that_the_server_refuses_stops_a_run_and_fails_no_record(serve):  # noqa: F811
    server = serve(last_word, refuses={"seed": Fails(400, param="seed")})
    status, _, err = run(*EXTRACT, "--base-url", server.url, "-m", "gpt", "--seed", "1")
    assert (status, "cannot take --seed" in err, Path("out.jsonl").exists()) == (2, True, False)


def test_what_is_learned_through_a_server_is_used_through_it(serve):  # noqa: F811
    remote = ("--base-url", serve(last_word).url, "-m", "gpt")
    assert run("learn", "labels.csv", "-j", SCHEMA, "-o", "names.learned", *remote).status == 0
    assert (run(*EXTRACT, "--examples", "names.learned", *remote).status, names()) == (0, NAMES)


def test_eval_compares_servers_and_keeps_each_ones_key_to_it(serve):  # noqa: F811
    first, second = serve(last_word), serve('{"name": "Nobody"}')
    flags = ("--base-url", first.url, "-m", "gpt", "--api-key-env", "MY_KEY", "--json", "--report", "eval.html")
    status, out, err = run(
        "eval", "labels.csv", "-j", SCHEMA, *flags, "--versus", f"--base-url {second.url}?k=hush-hush"
    )
    assert (status, len(first.seen), len(second.seen)) == (0, 3, 3)
    assert [KEY in str(server.heads[-1][1]) for server in (first, second)] == [True, False]
    assert "hush-hush" not in out + err + Path("eval.html").read_text()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (("generate", "a", "--threads", "2"), "--n-threads is for a local model"),
        (("generate", "a", "--chat-template", "chatml"), "--chat-template is for a local model"),
        (("generate", "a", "--prompt-cache", "a.state"), "--prompt-cache is for a local model"),
        (("generate", "a", "-m", "gpt", "--top-k", "3"), "cannot take --top-k"),
        (("generate", "a", "-m", "gpt", "--rewinds", "3"), "see --retries"),
        (("generate", "a", "--api-key-env", KEY), "--api-key-env must be the name"),
        (("generate", "a"), "needs the model's --model"),
        ((*EXTRACT, "--ray"), "--ray runs local models"),
        (("serve",), "does not apply to serve"),
    ],
)
def test_what_does_not_go_with_a_server_is_refused_by_name(serve, command, words):  # noqa: F811
    status, _, err = run(*command, "--base-url", (server := serve("")).url)
    assert (status, words in err, KEY in err, server.seen) == (2, True, False, [])


def test_a_servers_flag_needs_the_server():
    assert run("generate", "a", "--retries", "1").err == "error: --retries needs --base-url.\n"
