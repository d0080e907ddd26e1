"""Shows that each limit is refused quickly, and how cost grows with a job: `python -m benchmarks.limits [AREA...]`.

Each case runs in a process of its own, under a cap on memory and on time. Times are the processor's, so other load
matters little. Linux only.
"""

import argparse
import gc
import importlib
import multiprocessing
import pkgutil
import re
import resource
import sys
import time
from pathlib import Path

from benchmarks.limits.cases import GROWTHS, LIMITS

MEMORY_CAP = 2 << 30
SECONDS_FOR_A_REFUSAL = 30
SECONDS_FOR_A_JOB = 600
PAGE = Path(__file__).parents[2] / "docs/limits.md"
AREAS = [area.name for area in pkgutil.iter_modules([str(Path(__file__).parent)])]
AREAS = [area for area in AREAS if area not in ("__main__", "cases") and not area.startswith("_")]


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(call, expected=()):
    """The call's seconds, the megabytes that it added at its peak, and the expected error that it raised, if any."""
    gc.collect()
    gc.freeze()  # Or the call could pay for a sweep of all that was imported and prepared.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start, raised = megabytes("VmRSS"), time.process_time(), None
    try:
        call()
    except expected as error:
        raised = error
    return time.process_time() - start, megabytes("VmHWM") - before, raised


def refusal(name):
    prepare, error, match = LIMITS[name]
    seconds, memory, raised = measure(prepare(), error)
    if raised is None or match not in str(raised):
        raise AssertionError(f"expected {match!r}, and got {raised!r}")
    outcome = f"HTTP {raised.status}" if hasattr(raised, "status") else f"`{type(raised).__name__}`"
    return [outcome, f"{seconds:.3f}", f"{memory:.0f}"]


def job(name, size):
    prepare, usual = GROWTHS[name]
    prepare(max(1, usual // 10))()  # Imports and tables are not the job's cost.
    return measure(prepare(size))[:2]


def capped(seconds, function, *arguments):
    """`function(*arguments)` in a child process, or `None` if that fails or passes a cap."""
    reader, writer = multiprocessing.Pipe(duplex=False)

    def run():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        writer.send(function(*arguments))

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    writer.close()
    try:
        return reader.recv() if reader.poll(seconds) else None
    except EOFError:
        return None
    finally:
        child.join(5)
        child.kill()


def tenfold(name):
    usual = GROWTHS[name][1]
    small, large = (capped(SECONDS_FOR_A_JOB, job, name, size) for size in (usual, 10 * usual))
    if small is None or large is None:
        return None
    times = [f"{small[0]:.3f}", f"{large[0]:.3f}", f"{large[0] / small[0]:.1f}"]
    return [f"{usual:,}", *times, f"{small[1]:.0f}, {large[1]:.0f}"]


def write(name, cells):
    """Puts `cells` at the end of the page's row for `name`."""
    row = rf"^(\| {re.escape(name)} \|.*?)(?:[^|\n]*\|){{{len(cells)}}}$"
    page, count = re.subn(row, lambda found: f"{found[1]} {' | '.join(cells)} |", PAGE.read_text("utf-8"), flags=re.M)
    if count != 1:
        sys.exit(f"{PAGE} needs one row for {name!r}, and has {count}.")
    PAGE.write_text(page, "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"any of {', '.join(AREAS)}; by default all")
    parser.add_argument("--only", default="", help="take the cases whose name contains this")
    parser.add_argument("--write", action="store_true", help="put the figures into docs/limits.md")
    arguments = parser.parse_args()
    for area in arguments.areas or AREAS:
        importlib.import_module(f"benchmarks.limits.{area}")
    failed = False
    for cases, run in [(LIMITS, lambda name: capped(SECONDS_FOR_A_REFUSAL, refusal, name)), (GROWTHS, tenfold)]:
        for name in (name for name in cases if arguments.only in name):
            cells = run(name)
            failed |= cells is None
            print(name, *cells or ["FAILED"], sep=" | ", flush=True)
            if cells and arguments.write:
                write(name, cells)
    sys.exit(failed)


main()
