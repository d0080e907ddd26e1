"""Stand-ins for a native library that meets a file which it cannot cope with."""

import ctypes
import os
import re

from structgen.documents.isolation import allow


def process_id(file):
    print("A library may print.", flush=True)
    return os.getpid()


def crash(file):
    ctypes.string_at(0)


def hang(file):
    allow(0.2)
    re.match("(a+)+$", "a" * 99 + "b")  # It holds the GIL.


def swell(file):
    return bytearray(5 << 30)


def stumble(file):
    raise KeyError("xl/styles.xml")


def refuse(file):
    raise file.fault("has a password.")
