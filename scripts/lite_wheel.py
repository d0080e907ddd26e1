"""Derives from each wheel of structgen the one that installs without llama.cpp, and so without a compiler.

The two have the same name and the same files, so installing either replaces the other. They differ in the version's
label, and in that the requirements that are slowest to install are extras. Only the standard library is needed.
"""

import argparse
import base64
import csv
import hashlib
import io
import re
import zipfile
from pathlib import Path

LABEL = "lite"
EXTRAS = {"llama-cpp": ["llama[-_]cpp[-_]python", "gguf"], "learning": ["scikit[-_]learn", "scipy"]}
_FILE_NAME = re.compile(r"structgen-([^-+]+)-(.+\.whl)")


def lite_metadata(metadata):
    headers, _, description = metadata.replace("\r\n", "\n").partition("\n\n")
    headers = re.sub(r"(?m)^Version: .*", rf"\g<0>+{LABEL}", headers)
    for extra, names in EXTRAS.items():
        for name in names:
            requirement = rf"(?m)^Requires-Dist: {name}(?![\w.-])[^;\n]*$"
            headers, found = re.subn(requirement, rf'\g<0>; extra == "{extra}"', headers)
            if not found:
                raise ValueError(f"it does not require {name}")
        headers = f"{headers.rstrip()}\nProvides-Extra: {extra}"
    return f"{headers}\n\n{description}"


def write_lite(wheel, folder):
    """The path of the new wheel in `folder`."""
    if not (name := _FILE_NAME.fullmatch(wheel.name)):
        raise ValueError("it is not named as a whole wheel of structgen is")
    old, new = f"structgen-{name[1]}", f"structgen-{name[1]}+{LABEL}"
    with zipfile.ZipFile(wheel) as source:
        files = {entry: source.read(entry) for entry in source.infolist() if not entry.is_dir()}
        metadata, record = (source.getinfo(f"{old}.dist-info/{file}") for file in ("METADATA", "RECORD"))
    files[metadata] = lite_metadata(files[metadata].decode()).encode()
    for entry in files:
        entry.filename = re.sub(rf"^{re.escape(old)}(?=\.(dist-info|data)/)", new, entry.filename)
    del files[record]
    files[record] = _record(files, record.filename)
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{new}-{name[2]}", "w") as target:
        for entry, data in files.items():
            target.writestr(entry, data)
    return path


def _record(files, own_name):
    rows = [(entry.filename, f"sha256={_digest(data)}", len(data)) for entry, data in files.items()]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([*rows, (own_name, "", "")])
    return text.getvalue().encode()


def _digest(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="+", type=Path, metavar="WHEEL")
    # Not beside the whole wheel, since pip would take the labelled version for the newer one.
    parser.add_argument("--outdir", type=Path, default=Path("dist", LABEL), help="by default, %(default)s")
    arguments = parser.parse_args()
    for wheel in arguments.wheels:
        try:
            print(write_lite(wheel, arguments.outdir))
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            parser.exit(1, f"error: {wheel}: {error}\n")


if __name__ == "__main__":
    main()
