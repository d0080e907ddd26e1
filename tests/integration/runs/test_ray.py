import ipaddress
import json
import runpy
from pathlib import Path

import psutil
import pytest
import ray

from structgen import Grammar, Sampling
from structgen.errors import OptionError
from structgen.extraction.extractor import NumberedDocument
from structgen.integrations.ray import Actors, extract
from structgen.runs.outcomes import extract_outcomes
from structgen.runs.ray import outcomes_on_ray, start_local
from tests.cli.running import run, write
from tests.integration.runs import tickets

# `fates` say on which words a worker dies, and how. Each death is noted in a file.
FATAL = """
import ctypes, os, resource, signal, pydantic

class Ticket(pydantic.BaseModel):
    word: str = pydantic.Field(pattern="^[^ ]+$")

    @pydantic.field_validator("word")
    @classmethod
    def kill(cls, word):
        with open({deaths!r}, "a+") as deaths:
            deaths.seek(0)
            is_first = not deaths.read()
            for condition, action in {fates!r}.items():
                if eval(condition):
                    print(repr(word), file=deaths, flush=True)
                    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                    eval(action, {{"ctypes": ctypes, "os": os, "signal": signal}})
        return word
"""
EXIT, SEGFAULT, KILL = "os._exit(1)", "ctypes.string_at(0)", "os.kill(os.getpid(), signal.SIGKILL)"


def write_fatal(fates):
    write({"fatal.py": FATAL.format(deaths=str(Path("deaths").absolute()), fates=fates)})


def deaths():
    return len(Path("deaths").read_text().splitlines())


def run_fatal(tiny, count, fates, *flags):
    write({"t.csv": tickets.table(count)})
    write_fatal(fates)
    model = ["-m", str(tiny.path), "-t", "1"]
    return run(
        "extract", "t.csv", "-o", "out.jsonl", "--type", "fatal.py:Ticket", "--verbatim", *model, "--ray", *flags
    )


@pytest.fixture(scope="module", autouse=True)
def cluster():
    start_local(num_cpus=2, object_store_memory=2**27)
    yield
    ray.shutdown()


def test_the_local_instance_listens_on_loopback_alone():
    children = psutil.Process().children(recursive=True)
    servers = [child for child in children if child.name() in ("gcs_server", "raylet")]
    hosts = {each.laddr.ip for child in servers for each in child.net_connections() if each.status == "LISTEN"}
    assert hosts
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    assert not any("dashboard.py" in word for child in children for word in child.cmdline())


def test_a_worker_that_dies_once_costs_no_record(tiny):
    status, _, err = run_fatal(tiny, 40, {"'23' in word and is_first": KILL}, "--actors", "2")
    assert (status, "40 records: 36 extracted, 4 failed" in err, deaths()) == (3, True, 1), err
    tickets.check(tickets.rows_of("out.jsonl"), 40)


def test_records_that_kill_their_workers_fail_alone(tiny):
    status, _, err = run_fatal(tiny, 40, {"'23' in word": SEGFAULT, "'24' in word": EXIT}, "--actors", "2")
    assert (status, "40 records: 34 extracted, 6 failed" in err) == (3, True), err
    tickets.check(tickets.rows_of("out.jsonl"), 40, deadly={23, 24})
    assert deaths() <= 6


def test_workers_that_die_on_any_text_stop_the_run_and_fail_no_record(tiny):
    status, _, err = run_fatal(tiny, 40, {"True": EXIT}, "--actors", "1")
    assert (status, Path("out.jsonl").exists()) == (2, False)
    assert "through no record's fault" in err.splitlines()[-1]


def test_a_record_that_kills_its_worker_fails_alone_in_the_stage(tiny):
    write_fatal({"'23' in word": KILL})
    ticket = runpy.run_path("fatal.py")["Ticket"]
    items = [{"id": number, "text": tickets.text(number)} for number in range(30)]
    actors = Actors(model=tiny.path, count=1, batch_size=8)
    rows = extract(ray.data.from_items(items, override_num_blocks=1), ticket, actors=actors, verbatim=True).take_all()
    tickets.check(rows, 30, deadly={23})
    assert deaths() == 3


def test_a_text_keeps_its_seed_whatever_its_batch(tiny):
    texts = [tickets.text(1)] * 6
    grammar, options = Grammar.from_json_schema(tickets.SCHEMA), {"sampling": Sampling(seed=3), "verbatim": True}
    numbered = [NumberedDocument(text, number=number) for number, text in enumerate(texts)]
    on_ray = outcomes_on_ray(numbered, grammar, Actors(model=tiny.path, count=1, batch_size=2), **options)
    expected = [outcome.json for outcome in extract_outcomes(tiny, texts, grammar, **options)]
    assert [outcome.json for outcome in on_ray] == expected
    assert len(set(expected)) > 1


def test_a_row_of_a_dataset_keeps_its_seed_whatever_its_batch(tiny):
    dataset = ray.data.from_items([{"text": tickets.text(1)}] * 5, override_num_blocks=1)
    actors = Actors(model=tiny.path, count=1, batch_size=3)
    rows = extract(dataset, tickets.SCHEMA, actors=actors, sampling=Sampling(seed=3)).take_all()
    assert rows == [rows[0]] * 5


def test_the_stage_adds_typed_columns(tiny):
    dataset = ray.data.from_items([{"id": number, "text": tickets.text(number) or None} for number in range(12)])
    actors = Actors(model=tiny.path, count=1, batch_size=4)
    rows = extract(dataset, tickets.SCHEMA, column="Text", actors=actors, verbatim=True).take_all()
    tickets.check(sorted((row | {"text": row["text"] or ""} for row in rows), key=lambda row: row["id"]), 12)
    assert {type(row["urgent"]) for row in rows} == {bool, type(None)}


def test_actors_learn_from_a_file_of_examples_that_only_the_driver_reads(tiny):
    write({"labels.csv": "text,word\nAda left,Ada\nBo paid,Bo\n"})
    status, _, err = run_fatal(tiny, 3, {}, "--actors", "2", "--examples", "labels.csv")
    assert (status, "each machine learns from the 2 examples" in err) == (0, True), err
    schema = {"type": "object", "properties": {"word": {"type": ["string", "null"]}}, "required": ["word"]}
    tiny.learn("labels.csv", schema).save("words.learned")
    actors = Actors(model=tiny.path, count=1)
    rows = extract(ray.data.from_items([{"text": "Cy"}]), schema, actors=actors, examples="words.learned")
    Path("words.learned").unlink()
    [row] = rows.take_all()
    expected = tiny.extract("Cy", schema, examples="labels.csv")
    assert (row["word"], row["_confidence"]) == (
        expected.value["word"],
        pytest.approx(expected.confidence["/word"], abs=0.01),
    )


def test_more_actors_than_fit_are_refused_and_not_waited_for(tiny):
    write({"t.csv": tickets.table(1)})
    flags = ["-j", json.dumps(tickets.SCHEMA), "-m", str(tiny.path), "-t", "1", "--ray", "--actors", "3"]
    assert "room for 2 of 3 actors" in run("extract", "t.csv", *flags).err


def test_a_fault_in_an_actor_is_reported_in_one_line_and_destroys_nothing(tiny):
    write({"t.csv": tickets.table(1), "out.csv": "mine"})
    flags = ["-j", json.dumps(tickets.SCHEMA), "-m", str(tiny.path), "-t", "1", "--ray", "-n", "0"]
    status, _, err = run("extract", "t.csv", "-o", "out.csv", "--overwrite", *flags)
    assert (status, Path("out.csv").read_text()) == (2, "mine")
    assert err.splitlines()[-1].startswith("error: Ray gave up: max_tokens must be")


def test_a_model_that_an_actor_cannot_load_is_reported_in_one_line(tiny):
    write({"t.csv": tickets.table(1)})
    flags = ["-j", json.dumps(tickets.SCHEMA), "-m", str(tiny.path), "-t", "1", "--ray", "--n-batch", "0"]
    status, _, err = run("extract", "t.csv", *flags)
    assert (status, err.splitlines()[-1].startswith("error: Ray gave up: n_batch must be")) == (2, True), err


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("dataset", lambda: extract(["a"], tickets.SCHEMA)),
        ("column", lambda: extract(ray.data.range(1), tickets.SCHEMA, column=0)),
        ("actors", lambda: extract(ray.data.range(1), tickets.SCHEMA, actors=4)),
        ("model", lambda: Actors(model=1)),
        ("model_options", lambda: Actors(model_options=["n_ctx"])),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(name, call):
    with pytest.raises(OptionError, match=f"^{name} must be"):
        call()
