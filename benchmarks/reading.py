"""How well and how fast `structgen.read` reads PDFs.

python -m benchmarks.reading INVOICES.jsonl.xz [--ocr] [--files N]

Each line of the file has a `name`, a `pdf` in base64, and the `expected` invoice_number, total and lines, each of which
has an item and an amount. Speed is also given as a ratio to pypdf's in the same run.
"""

import argparse
import base64
import json
import lzma
import random
import re
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import psutil
import pypdf
import pypdfium2

import structgen
from tests.documents.pdf_files import pdf, placed

WORDS = "the supplier shall provide all services that are described in this schedule with reasonable skill and care"


def has_amount(text, amount):
    """With a decimal point or comma, with or without grouping, and not as part of a longer number."""
    whole, cents = f"{abs(amount):,.2f}".split(".")
    return bool(re.search(rf"(?<![\d.,]){whole.replace(',', '[., ]?')}[.,]{cents}(?!\d)", text))


def has_line(text, item, amount):
    words = " ".join(item.split()[:2])
    return any(words in " ".join(line.split()) and has_amount(line, amount) for line in text.split("\n"))


def share(title, outcomes):
    missed = [name for name, is_found in outcomes if not is_found]
    found = len(outcomes) - len(missed)
    print(f"{title}: {found} of {len(outcomes)} ({found / len(outcomes):.1%})", *missed, sep="\n  missed ", flush=True)


def line_items(cases):
    texts = [(structgen.read(case["path"]).text, case["expected"].get("lines", [])) for case in cases]
    outcomes = [(line["item"], has_line(text, **line)) for text, lines in texts for line in lines]
    share("Line items with their first two words and their amount on one line", outcomes)


def after_ocr(cases, folder):
    outcomes = []
    for case in cases:
        with pypdfium2.PdfDocument(case["path"]) as document:
            first, *others = (page.render(150 / 72).to_pil() for page in document)
        first.save(scan := folder / "scan.pdf", save_all=True, append_images=others, resolution=150, quality=90)
        text, expected = structgen.read(scan).text, case["expected"]
        outcomes.append((f"the number of {case['name']}", expected["invoice_number"] in text))
        outcomes.append((f"the total of {case['name']}", has_amount(text, expected["total"])))
    share("Numbers and totals in the text at 150 dpi", outcomes)


def prose(folder):
    """Thirty pages of about 4,000 characters."""
    rng = random.Random(0)
    pages = [placed(*([" ".join(rng.choices(WORDS.split(), k=11))] for _ in range(60))) for _ in range(30)]
    (path := folder / "prose.pdf").write_bytes(pdf(*pages))
    return path


def speed(title, paths):
    def rate(read):
        began = time.perf_counter()
        return sum(len(read(path)) for path in paths) / (time.perf_counter() - began)

    readers = [
        lambda path: structgen.read(path).pages,
        lambda path: [page.extract_text() for page in pypdf.PdfReader(path).pages],
    ]
    ours, theirs = map(max, zip(*([rate(read) for read in readers] for _ in range(5)), strict=True))
    print(f"{title}: {ours:.0f} pages a second, {ours / theirs:.2f} times pypdf's plain text", flush=True)


def memory(paths, count):
    """Of this process and the reader's, after each file."""
    process, peak, first = psutil.Process(), 0, None
    for number, path in enumerate(islice(cycle(paths), 10 * count), 1):
        structgen.read(path)
        peak = max(peak, sum(it.memory_info().rss for it in [process, *process.children()]) / 2**20)
        if number in (count, 10 * count):
            first = first or peak
            print(f"{number:,} files: peak {peak:.1f} MB ({peak / first:.3f})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("invoices", type=Path)
    parser.add_argument("--ocr", action="store_true", help="also read them as scans, which takes minutes")
    parser.add_argument("--files", type=int, default=140, help="measure memory over this many, and ten times as many")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, lzma.open(arguments.invoices, "rt") as lines:
        folder, cases = Path(name), [json.loads(line) for line in lines]
        for number, case in enumerate(cases):
            case["path"] = folder / f"{number}.pdf"
            case["path"].write_bytes(base64.b64decode(case.pop("pdf")))
        paths = [case["path"] for case in cases]
        line_items(cases)
        memory(paths, arguments.files)
        speed("Invoices", paths)
        speed("Dense prose", [prose(folder)])
        if arguments.ocr:
            after_ocr(cases, folder)


if __name__ == "__main__":
    main()
