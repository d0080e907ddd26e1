import ipaddress
import json
import os
from pathlib import Path

import psutil
import pytest
import ray

from structgen.errors import OptionError
from structgen.integrations.ray import Actors, extract
from structgen.runs.ray import start_local
from tests.cli.running import run, write
from tests.integration.runs import tickets

# Kills the first worker that reaches record 23.
FATAL = """
import os, signal, pydantic

class Ticket(pydantic.BaseModel):
    word: str = pydantic.Field(min_length=1)

    @pydantic.field_validator("word")
    @classmethod
    def kill_once(cls, word):
        if "23" in word and not os.path.exists({mark!r}):
            with open({mark!r}, "w") as file:
                file.write(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return word
"""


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


def test_the_command_survives_the_death_of_a_worker(tiny):
    write({"t.csv": tickets.table(40), "fatal.py": FATAL.format(mark=str(Path("killed").absolute()))})
    flags = ["--type", "fatal.py:Ticket", "--verbatim", "-m", str(tiny.path), "-t", "1", "--ray", "--actors", "2"]
    status, _, err = run("extract", "t.csv", "-o", "out.jsonl", *flags)
    assert (status, "40 records: 36 extracted, 4 failed" in err) == (3, True), err
    assert int(Path("killed").read_text()) != os.getpid()
    tickets.check(tickets.rows_of("out.jsonl"), 40)


def test_the_stage_adds_typed_columns(tiny):
    dataset = ray.data.from_items([{"id": number, "text": tickets.text(number) or None} for number in range(12)])
    actors = Actors(model=tiny.path, count=1, batch_size=4)
    rows = extract(dataset, tickets.SCHEMA, column="Text", actors=actors, verbatim=True).take_all()
    tickets.check(sorted((row | {"text": row["text"] or ""} for row in rows), key=lambda row: row["id"]), 12)
    assert {type(row["urgent"]) for row in rows} == {bool, type(None)}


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
