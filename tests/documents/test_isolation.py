import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from structgen.documents import isolation
from structgen.documents.files import File
from structgen.documents.isolation import isolated
from structgen.errors import InputError, StructgenError
from tests.documents import bad_readers

FILE = File(b"x" * 200_000, "t.pdf")


@pytest.mark.parametrize(
    ("reader", "message"),
    [
        (bad_readers.crash, "crashed its reader"),
        (bad_readers.hang, "takes too long to read"),
        (bad_readers.swell, "needs over 4 GiB of memory"),
        (bad_readers.stumble, "cannot be read, and may be damaged: KeyError: 'xl/styles.xml'"),
        (bad_readers.refuse, "has a password"),
    ],
)
def test_a_file_that_breaks_its_reader_fails_alone(reader, message, capfd):
    with pytest.raises(InputError, match=f"^t.pdf {message}") as raised:
        isolated(reader, FILE)
    assert raised.value.place == "t.pdf"
    assert isolated(bad_readers.process_id, FILE) != os.getpid()
    assert capfd.readouterr() == ("", "")


def worker_id(_=None):
    return isolated(bad_readers.process_id, FILE)


def test_a_process_serves_again_unless_it_has_died_meanwhile():
    first = worker_id()
    assert worker_id() == first
    (process := psutil.Process(first)).kill()
    while process.status() != psutil.STATUS_ZOMBIE:
        pass
    assert worker_id() != first


def test_threads_read_side_by_side():
    with ThreadPoolExecutor(2) as pool:
        assert 1 <= len(set(pool.map(worker_id, range(40))) - {os.getpid()}) <= 3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_daemon_has_a_process_of_its_own():
    ours, context = worker_id(), multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    (child := context.Process(target=lambda: results.put(worker_id()), daemon=True)).start()
    assert results.get() != ours == worker_id()
    child.join()


@pytest.mark.parametrize("end", ["", "os.kill(os.getpid(), 9)"])
def test_the_process_ends_with_its_program(end):
    script = f"import os; from tests.documents.test_isolation import *; print(worker_id(), flush=True); {end}"
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, check=False)
    _, alive = psutil.wait_procs([it for it in psutil.process_iter() if it.pid == int(done.stdout)], timeout=5)
    assert ([it for it in alive if it.status() != psutil.STATUS_ZOMBIE], done.stderr) == ([], b"")


def test_nothing_is_imported_from_the_current_folder(tmp_path):
    (tmp_path / "lxml.py").write_text("raise SystemExit(1)")
    (tmp_path / "t.html").write_text("<p>Ada")
    script = "import structgen; print(structgen.read('t.html').text)"
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=False).stdout
        == b"Ada\n"
    )


def test_a_process_that_cannot_start_is_no_files_fault(monkeypatch):
    monkeypatch.setattr(isolation, "_idle", [])
    monkeypatch.setattr(isolation, "_START", "raise SystemExit(1)")
    with pytest.raises(StructgenError, match="did not start") as raised:
        worker_id()
    assert not isinstance(raised.value, InputError)
