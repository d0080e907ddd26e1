"""The code in the README, the manual and the examples runs, with the default model, and prints what they show."""

import runpy
import shutil
import sys

import pytest

from tests import manual
from tests.cli.running import in_scratch_folder  # noqa: F401
from tests.manual import ROOT

PAGES = [page for page in manual.PAGES if manual.blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.relative_to(ROOT).as_posix())
@pytest.mark.usefixtures("unset_tracing")
def test_a_pages_code_runs_and_prints_what_it_shows(page, tmp_path, monkeypatch):
    if "import mlx_lm" in page.read_text("utf-8"):
        pytest.importorskip("mlx_lm")
    shutil.copytree(ROOT / "examples/invoices", "invoices")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        manual.run_page(page)
    finally:
        for saved in tmp_path.glob("*.py"):
            sys.modules.pop(saved.stem, None)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_prints_its_result(example, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out.strip()
