"""A run is finished with the model that it was begun with, even if a release has given that name to another."""

from __future__ import annotations

from pathlib import Path

from structgen._internal.files import fingerprint
from structgen.backends.llamacpp import hub
from structgen.errors import OutputError
from structgen.runs.journal import Journal

# So that it is known without its file, which can be converted again to the same bytes.
_FIRST_DEFAULT = "386404736 878915b10cc19cfcde4d85ecc3dda8c7d8dea198059a11f5b2b9972f957985df"


def earlier_model(source: str | None, output: Path) -> tuple[str, str] | None:
    """The name and the fingerprint of the model of the run in `output`, if `source` no longer stands for that one."""
    try:
        journal = Journal.of(output)
    except OutputError:
        return None  # Whoever needs the journal says what is wrong with it.
    if source is None and journal.has_setting("model", _FIRST_DEFAULT):
        return hub.FIRST_DEFAULT_MODEL, _FIRST_DEFAULT
    path = hub.earlier_file(source)
    if path is None or not journal.has_setting("model", known := fingerprint(path)):
        return None
    return (str(path), known) if source is None or fingerprint(hub.pull(source)) != known else None
