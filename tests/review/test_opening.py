"""Which outputs can be reviewed, what that takes, and that none is spoilt."""

# ruff: noqa: F811

import json
import os
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest

from structgen import Grammar
from structgen.cli.constraint_sources import read_source
from structgen.errors import InputError
from structgen.extraction.examples.corrections import reviewed_examples
from structgen.review.opening import NamedSchema, open_review
from structgen.runs import correcting
from structgen.runs.outcomes import Outcome
from structgen.runs.spec import RunSpec
from tests.cli.running import in_scratch_folder, run, write  # noqa: F401
from tests.documents.pdf_files import pdf, placed
from tests.review.reviewing import MODEL, User, extract, receipt, reviewing, written  # noqa: F401
from tests.runs.test_from_python import OUTPUTS, rows_of
from tests.runs.test_stored_run import COMMAND, OTHERWISE, STORED

NEW = Outcome('{"name": "New"}')
TYPE = """
import datetime
from decimal import Decimal
from pydantic import BaseModel, computed_field, field_validator

class Receipt(BaseModel):
    shop: str
    date: datetime.date | None
    total: Decimal | None
    staff: list[str]
    lines: list[dict[str, str | int]]
    opened: datetime.time | None = None

    @field_validator("shop")
    @classmethod
    def shout(cls, shop):
        assert shop != "nobody", "that is no shop"
        return shop.upper() if shop != "?" else None + 1

    @computed_field
    def letters(self) -> int:
        return len(self.shop)
"""


@pytest.mark.parametrize("name", [*OUTPUTS, "out.tsv"])
def test_any_format_is_corrected_without_its_inputs_or_its_schema(extract, name):
    table = "id,body\n" + "".join(f'{n},"{receipt(shop)}"\n' for n, shop in enumerate(["Al", "Bea", "Al"]))
    assert extract(name, "--column", "body", source="-", stdin=table.encode()).status == 0
    os.remove("receipt.json")
    with reviewing(name) as user:
        assert user.does("stdin:2", "type", "/shop", "=Al's")["copies"] == 2
    if name != "out.tsv":
        guard = "'" * (name == "out.csv")
        assert [(row["id"], row["shop"]) for row in rows_of(name)] == [
            ("0", f"{guard}=Al's"),
            ("1", "Bea"),
            ("2", f"{guard}=Al's"),
        ]
    assert [example.json for example in reviewed_examples(Path(name))] == ["""{"shop": "=Al's"}"""]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_an_output_that_was_edited_by_hand_is_never_overwritten(extract, name):
    extract(name)
    with open_review(Path(name), notify=print) as session:
        mine = Path(name).read_bytes() + b"mine"
        write({name: mine})
        User(session).does("Al", "pick", "/total", "7.50")
        assert "it has been edited" in session.finish()
    assert reviewed_examples(Path(name)) is None
    status, _, err = run("review", name)
    assert (status, f"--reuse {name}" in err, extract(name).status, Path(name).read_bytes()) == (2, True, 2, mine)
    assert extract("new.jsonl", "--reuse", name).status == 0
    assert written("new.jsonl")["Al"]["total"] == 7.5


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("is_extract_next", [False, True])
def test_a_review_that_dies_between_the_journal_and_the_output_loses_nothing(extract, name, is_extract_next):
    extract(name)
    with pytest.MonkeyPatch.context() as patch, open_review(Path(name), notify=print) as session:
        patch.setattr(correcting, "replacing", lambda path: open("no/such/folder"))  # noqa: SIM115
        User(session).does("Al", "type", "/shop", "Al's")
        assert "are safe" in session.finish()
    assert (rows_of(name)[0]["shop"], len(reviewed_examples(Path(name)))) == ("Al", 1)
    if is_extract_next:
        assert extract(name).status == 0
    else:
        with reviewing(name):
            pass
    assert (rows_of(name)[0]["shop"], len(reviewed_examples(Path(name)))) == ("Al's", 1)


def test_a_types_validators_run_only_where_it_is_named_again(extract):
    write({"models.py": TYPE})
    extract(schema=["--type", "models.py:Receipt"])
    with reviewing(
        "out.jsonl", (), None, NamedSchema(read_source("--type", "models.py:Receipt").compile(strict=False), {})
    ) as user:
        with pytest.raises(InputError, match="that is no shop"):
            user.does("Al", "type", "/shop", "nobody")
        user.does("Al", "type", "/shop", "Al Stores")
    assert (written()["Al"]["shop"], written()["Al"]["letters"]) == ("AL STORES", 9)
    write({"models.py": "raise SystemError"})
    notes = []
    with reviewing(notify=notes.append) as user:
        user.does("Bea", "type", "/total", "$1,007.50")
        user.does("Bea", "type", "/opened", "2pm")
        user.does("Bea", "select", "/date", span=(11, 23))
    row = written()["Bea"]
    assert (row["total"], row["date"], row["opened"], row["_error"]) == (1007.5, "2026-03-03", "14:00:00", None)
    assert "--type" in notes[0]


def test_a_validator_that_raises_on_a_correction_fails_only_that_record(extract):
    write({"models.py": TYPE})
    extract(schema=(schema := ["--type", "models.py:Receipt"]))
    with reviewing() as user:
        user.does("Al", "type", "/shop", "?")
    assert extract(schema=schema).status == 3
    assert (written()["Al"]["shop"], "raised TypeError" in written()["Al"]["_error"]) == ("?", True)


def test_a_page_is_shown_while_its_file_is_the_same_wherever_that_is(extract, monkeypatch):
    write({"work/in/Di.pdf": pdf(placed(["first page"]), placed(*([line] for line in receipt("Di").splitlines())))})
    shutil.move("receipt.json", "work")
    with monkeypatch.context() as patch:
        patch.chdir("work")
        extract()
    os.rename("work", "moved")
    with reviewing("moved/out.jsonl") as user:
        key = user.does("Di", "pick", "/total", "7.50")["key"]
        assert len(user.session.document(key)["pages"]) == 2
        assert user.session.picture(key, 2).startswith(b"\x89PNG")
        os.rename("moved/in", "elsewhere")
        write({"moved/in/Di.pdf": pdf(placed(["another"]))})
        assert user.session.document(key)["isFileMissing"]
    with reviewing("moved/out.jsonl", ["elsewhere"]) as user:
        text, words = user.session.document(key)["text"], user.session.words(key, 2)
        assert user.session.picture(key, 1).startswith(b"\x89PNG")
    [edges] = [edges for start, end, *edges in words if text[start:end] == "7.50"]
    assert [list(box.values()) for box in written("moved/out.jsonl")["first"]["_boxes"]["/total"]] == [[2, *edges]]


def test_a_run_of_version_1_needs_its_schema_and_inputs_once():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    assert "Name them this once" in run("review", "out.tsv").err
    assert "another schema" in run("review", "out.tsv", "in", "--builtin", "invoice").err
    source = read_source("--json-schema", "schema.json")
    grammar = source.compile(strict=False)
    with reviewing("out.tsv", ["in"], None, NamedSchema(grammar, {"max_digits": 4}, source.folder.referenced)) as user:
        assert user.session.document(user.record("4.pdf")["key"])["pages"]
    assert (run(*COMMAND).status, Path("out.tsv").read_bytes()) == (0, (STORED / "out.tsv").read_bytes())
    with reviewing("out.tsv") as user:
        user.does("1.txt", "type", "/name", "Zed")
    assert "\tZed\t" in Path("out.tsv").read_text("utf-8")


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_run_whose_files_are_now_read_otherwise_keeps_its_corrections(name, monkeypatch):
    shutil.copytree(OTHERWISE, ".", dirs_exist_ok=True)
    grammar = Grammar.from_json_schema(json.loads(Path("schema.json").read_text()))
    with reviewing(name, ["in"], None, NamedSchema(grammar, {})) as user:
        user.does("2.html", "type", "/name", "Zed")
    assert [row["name"] or None for row in rows_of(name)] == ["Ada", "Zed", "Cy", None, "Di"]
    monkeypatch.setattr(RunSpec, "extractor", lambda _: nullcontext(lambda texts: (NEW for _ in texts)))
    command = ["extract", "in", "-m", str(MODEL), "-j", "schema.json", "-o"]
    for output, *flags in [name], ["new.jsonl", "--reuse", name], [name, "--overwrite"]:
        run(*command, output, *flags)
        assert [row["name"] for row in rows_of(output)][:3] == ["New", "Zed", "New"]


@pytest.mark.parametrize(
    ("arguments", "files", "message"),
    [
        (["none.csv"], {}, "none.csv is no file"),
        (["mine.csv"], {"mine.csv": "a,b"}, "there is no mine.csv.resume"),
        (["out.jsonl", "--builtin", "invoice"], {}, "another schema"),
        (["out.jsonl", "--column", "body"], {}, "only with INPUT"),
        (["out.jsonl"], {"out.jsonl.corrections": "my notes"}, "not written by structgen review"),
    ],
)
def test_what_cannot_be_reviewed_is_refused(extract, arguments, files, message):
    extract()
    write(files)
    status, out, err = run("review", *arguments)
    assert (status, out, message in err) == (2, "", True), err


def test_a_stored_review_goes_on_where_it_stopped(extract):
    shutil.rmtree("in")
    shutil.copytree(STORED.with_name("run-v2-reviewed"), ".", dirs_exist_ok=True)
    with reviewing() as user:
        assert user.session.undo()["source"] == "in/more.jsonl:1"
        user.does("Al", "type", "/date", "3 March 2026")
    assert (len(written()["Bea"]["lines"]), written()["Al"]["_boxes"]["/date"][0]["left"]) == (
        1,
        pytest.approx(50, abs=1),
    )
    assert (extract().status, written()["Bea"]["staff"], written()["Bea"]["shop"]) == (0, ["Ann", "Bo"], "Bea Stores")
