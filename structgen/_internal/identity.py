"""Whether two names lead to one file."""

from __future__ import annotations

import os
from collections.abc import Hashable


def identity(path: str | os.PathLike[str]) -> Hashable:
    """The same for every name of a file: through a link, or in another case where the file system ignores case."""
    try:
        status = os.stat(path)
    except OSError:
        # A file that does not exist yet may turn out to be one with a name that differs only in case.
        return os.path.realpath(path).casefold()
    # Some network drives number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path).casefold()
