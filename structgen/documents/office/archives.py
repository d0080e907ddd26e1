"""Opens the zip archive that a Word, Excel or OpenDocument file is."""

from __future__ import annotations

import io
import zipfile
import zlib

from structgen.documents.files import File
from structgen.documents.formats import OLE_SIGNATURE

LARGEST_UNPACKED = 2**28

# With a password, Office wraps the archive in the container of its older formats, under this name.
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
_MANIFEST = "META-INF/manifest.xml"  # OpenDocument lists its encrypted parts there.
PASSWORD = "has a password. Save a copy without one."


def has_password(file: File) -> bool:
    return file.data.startswith(OLE_SIGNATURE) and _ENCRYPTED_PACKAGE in file.data


def opened(file: File) -> zipfile.ZipFile:
    """The archive, once each of its members is known to unpack, and all of them to fit the limit."""
    if has_password(file):
        raise file.fault(PASSWORD)
    try:
        archive = zipfile.ZipFile(io.BytesIO(file.data))
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise file.fault(PASSWORD)
        if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
            raise file.fault(f"unpacks to over {LARGEST_UNPACKED >> 20} MiB.")
        # This stops at the size that a member declares, so one that understates it fails its checksum.
        if damaged := archive.testzip():
            raise file.fault(f"is damaged: its part {damaged!r} does not unpack.")
        if _MANIFEST in archive.namelist() and b":encryption-data" in archive.read(_MANIFEST):
            raise file.fault(PASSWORD)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError):
        raise file.fault("is damaged or cut off: it is not a whole zip archive.") from None
    return archive
