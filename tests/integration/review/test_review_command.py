"""The command as a process of its own, and whom its server answers."""

# ruff: noqa: F811

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
import pytest

from structgen.extraction.examples.corrections import reviewed_examples
from tests.cli.running import in_scratch_folder, run, write  # noqa: F401
from tests.review.reviewing import extract, receipt, written  # noqa: F401
from tests.runs.test_from_python import rows_of


@pytest.fixture
def start():
    """Gives the process, and a client for its address."""
    with ExitStack() as stack:

        def start(output="out.jsonl"):
            command = [sys.executable, "-m", "structgen", "review", output, "--no-browser"]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            )
            stack.callback(process.kill)
            url = process.stdout.readline().strip()
            return process, stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))

        yield start


def typed(client, source, pointer, text):
    record = client.get("following", params={"step": "source", "source": source}).json()
    [stamp] = [row["stamp"] for row in record["rows"] if row["pointer"] == pointer]
    edit = {"action": "type", "pointer": pointer, "text": text}
    client.post("edit", json={"key": record["key"], "stamp": stamp, "edit": edit}).raise_for_status()


def test_a_kill_loses_no_correction(extract, start):
    extract("out.xlsx")
    for total in "1", "2":
        process, client = start("out.xlsx")
        assert rows_of("out.xlsx")[0]["total"] == {"1": 10, "2": 1}[total]
        typed(client, "Al", "/total", total)
        process.kill()
        process.wait()
        with Path("out.xlsx.corrections").open("ab") as file:
            file.write(b'{"document": "cut sh')
    assert (extract("out.xlsx").status, rows_of("out.xlsx")[0]["total"]) == (0, 2)


def test_two_processes_correct_the_same_records_and_write_them_as_they_stop(extract, start):
    shops = [f"Shop{number}x" for number in range(20)]
    write({f"in/{shop}.txt": receipt(shop) for shop in shops})
    extract()
    (one, first), (other, second) = start(), start()
    with ThreadPoolExecutor(2) as pool:
        jobs = (first, "/total", "1"), (second, "/shop", "Mine")
        list(pool.map(lambda job: [typed(job[0], shop, *job[1:]) for shop in shops], jobs))
    one.send_signal(signal.SIGINT)
    other.terminate()
    assert (one.wait(), other.wait(), "20 of 23 records" in one.stderr.read()) == (0, 0, True)
    assert {(written()[shop]["shop"], written()[shop]["total"]) for shop in shops} == {("Mine", 1)}
    assert [json.loads(it.json) for it in reviewed_examples(Path("out.jsonl"))] == [{"shop": "Mine", "total": 1}] * 20


def test_it_answers_only_its_own_page_on_loopback(extract, start):
    extract()
    process, client = start()
    url = client.base_url
    assert [it.laddr for it in psutil.Process(process.pid).net_connections() if it.status == "LISTEN"] == [
        ("127.0.0.1", url.port)
    ]
    assert "default-src 'none'" in client.get("").raise_for_status().headers["Content-Security-Policy"]
    refused = [
        client.get(url.copy_with(path="/status")),
        client.get(url.copy_with(path="/another-token/status")),
        client.get("status", headers={"Host": f"example.com:{url.port}"}),
        client.get("status", headers={"Sec-Fetch-Site": "cross-site"}),
        client.post("undo", json={}, headers={"Origin": "http://example.com"}),
        client.post("undo", json={}, headers={"Origin": "http://127.0.0.1:1"}),
    ]
    assert [response.status_code for response in refused] == [403] * len(refused)
    malformed = [client.post("undo", content="{}"), client.post("edit", json={"key": 1}), client.get("words")]
    assert [response.status_code for response in malformed] == [400] * len(malformed)
    assert client.get("out.jsonl").status_code == 404
    status, _, err = run("review", "out.jsonl", "--port", str(url.port))
    assert (status, f"--port {url.port} cannot be used" in err) == (2, True)
