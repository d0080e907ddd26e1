"""The code in the README, the docs and the examples runs, with the default model."""

import re
import runpy
from pathlib import Path

import pytest

from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.documents.pdf_files import pdf, placed

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(path.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
@pytest.mark.usefixtures("unset_tracing")
def test_a_pages_code_runs(page, tmp_path):
    write({"invoice.pdf": pdf(placed(["Customer", "Ada Lovelace"], ["Total", "12.50"]))})
    script = tmp_path / "page.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text("utf-8"))), "utf-8")
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_prints_its_result(example, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out.strip()
