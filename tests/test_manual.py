"""The manual is short, its links lead somewhere, and its reference is whole. tests/integration runs its code."""

import re
import shlex
import subprocess
import sys
from collections import Counter

import pytest

from scripts import install, public
from structgen import Grammar
from structgen.cli.app import COMMANDS
from tests import manual
from tests.cli.running import in_scratch_folder  # noqa: F401
from tests.manual import ROOT

PAGES = [*manual.PAGES, ROOT / "CHANGELOG.md"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{anchor}-{repeat}" if repeat else anchor for anchor in counts for repeat in range(counts[anchor])}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_a_pages_links_lead_somewhere(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert {page for page in PAGES if page.parent.name != "reference"} - listed == {ROOT / "README.md"}


def test_the_manual_is_short_enough_to_finish():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= 20_000


def test_the_commands_that_install_name_real_targets_and_flags():
    lines = [line for page in PAGES for it in manual.blocks(page) if it.kind == "sh" for line in it.text.splitlines()]
    assert lines
    for line in lines:
        match shlex.split(re.sub(r'^CMAKE_ARGS="[^"]*" ', "", line), comments=True):
            case ["make", target]:
                subprocess.run(["make", "--dry-run", target], cwd=ROOT, capture_output=True, check=True)
            case ["python", "-m", "scripts.install", *arguments]:
                install.parse(arguments)
            case words:
                assert words[:2] == ["pip", "install"], "Any other command belongs in a console block, which is run."


@pytest.mark.parametrize(
    "block",
    [
        "python\nprint(1)\n# → 2",
        "python\nprint(1)",
        "console\n$ echo 1\n2",
        "console\n$ test -z full",
        "console\n$ test -n full  # exits with 1",
        "console\necho 1",
        "py\nprint(1)",
    ],
)
def test_a_page_fails_if_its_code_does_not_do_what_it_shows(block, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n", "utf-8")
    with pytest.raises(AssertionError):
        manual.run_page(page)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The HTML of the reference. A broken link or anchor fails the build."""
    pytest.importorskip("mkdocstrings")
    site = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", site], cwd=ROOT, check=True)
    return "".join(page.read_text("utf-8") for page in site.glob("reference/*.html"))


def test_the_reference_has_every_public_name(reference):
    shown = {anchor.rpartition(".")[2] for anchor in re.findall(r'id="(structgen\.[\w.]+)"', reference)}
    assert {name for module in public.MODULES for name in public.exports(module)} - shown == set()


def test_the_reference_has_every_command_and_bundled_file(reference):
    assert [name for name in COMMANDS if f"Usage: structgen {name} " not in reference] == []
    assert [name for name in Grammar.builtin_names() if f"<td><code>{name}</code></td>" not in reference] == []
