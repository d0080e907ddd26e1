"""A script that runs a server, and ends all its processes once either the server or its client is gone.

The SDK starts this as the leader of a new process group. By itself it would kill that group only if the server
outstayed a close, so a crash on either side could leave processes behind.

Usage: supervisor.py CLIENT_PID COMMAND...
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

_POLL_SECONDS = 0.25
_GRACE_SECONDS = 2


def supervise(client: int, command: list[str]) -> str:
    """Returns how the server ended."""
    # The whole group gets SIGTERM, and this must stay to reap the server. Unlike SIG_IGN, a handler is not inherited.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        return f"{command[0]} cannot be run: {error.strerror}"
    # Each side must see the pipes close when the other closes them.
    os.close(0)
    os.close(1)
    while server.returncode is None:
        is_orphan = os.getppid() != client
        with suppress(subprocess.TimeoutExpired):
            server.wait(_GRACE_SECONDS if is_orphan else _POLL_SECONDS)
        if is_orphan:
            return "the client is gone"
    return f"killed by signal {-server.returncode}" if server.returncode < 0 else f"exit status {server.returncode}"


if __name__ == "__main__" and sys.platform != "win32":
    try:
        print(f"[{supervise(int(sys.argv[1]), sys.argv[2:])}]", file=sys.stderr, flush=True)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
