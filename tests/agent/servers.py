"""Starts the test servers, and watches their processes."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil

from structgen.agent import MCPServer

WAREHOUSE = Path(__file__).with_name("warehouse.py")
OLD_SERVER = Path(__file__).with_name("old_server.py")


def warehouse(**options):
    return MCPServer.stdio(sys.executable, WAREHOUSE, **{"timeout": 120} | options)


def old_server(**options):
    return MCPServer.stdio(sys.executable, "-S", OLD_SERVER, **options)


@contextlib.contextmanager
def warehouse_over_http(key):
    with subprocess.Popen([sys.executable, WAREHOUSE, key], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
        finally:
            process.kill()


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def are_gone(pids, within=20):
    """A signal takes a moment to act."""
    deadline = time.monotonic() + within
    while any(map(is_alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(is_alive, pids))
