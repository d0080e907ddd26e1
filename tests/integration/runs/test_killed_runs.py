import json
import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import pytest

from tests.cli.running import write
from tests.integration.runs import tickets

COUNT = 120
# Forked from a process that has done the imports, so that kills land in the command's own work.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["structgen.cli", "llama_cpp"])


@pytest.fixture
def start(tiny):
    write({"t.csv": tickets.table(COUNT)})
    processes = []

    def start(output):
        arguments = ["extract", "t.csv", "-j", json.dumps(tickets.SCHEMA), "--verbatim", "-o", output]
        arguments += ["--report", "report.html", "-m", str(tiny.path), "-t", "1", "-np", "2"]
        code = f"import sys, structgen.cli; sys.argv[1:] = {arguments!r}; structgen.cli.main()"
        processes.append(FORKS.Process(target=exec, args=(code, {})))
        processes[-1].start()
        return processes[-1]

    yield start
    for process in processes:
        process.kill()


def finished(output):
    journal = Path(f"{output}.resume")
    return journal.read_bytes().count(b"\n") - 1 if journal.exists() else -1


def wait_for(process, output, count):
    while process.is_alive() and finished(output) < count:
        time.sleep(0.001)


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_runs_killed_at_random_points_end_with_every_record_once_and_in_order(start, output):
    rng, kept, midway = random.Random(output), b"", 0
    # The first kills come as the files are created, and the last as the report is written.
    for count in [-1, 0, *sorted(rng.sample(range(1, COUNT), 6)), COUNT]:
        wait_for(process := start(output), output, count)
        time.sleep(rng.uniform(0, 0.01))
        process.kill()
        process.join()
        assert process.exitcode in (-signal.SIGKILL, 3)
        midway += 0 < finished(output) < COUNT
        if Path(output).exists():
            assert Path(output).read_bytes().startswith(kept)
            kept = Path(output).read_bytes()
    assert midway
    (process := start(output)).join()
    assert process.exitcode == 3
    tickets.check(tickets.rows_of(output), COUNT)
    assert Path("report.html").read_text("utf-8").count("<article") == COUNT


def test_ctrl_c_stops_a_run_that_then_resumes(start):
    wait_for(process := start("out.csv"), "out.csv", 1)
    os.kill(process.pid, signal.SIGINT)
    process.join()
    assert process.exitcode == 130
    (process := start("out.csv")).join()
    tickets.check(tickets.rows_of("out.csv"), COUNT)
