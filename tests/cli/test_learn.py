import json
from pathlib import Path

import pytest

from structgen import Learned
from tests.cli.running import in_scratch_folder, run, write  # noqa: F401
from tests.evaluation.receipts import RECEIPT, loaded, receipts, write_labels  # noqa: F401


@pytest.fixture(autouse=True)
def models(in_scratch_folder, loaded):  # noqa: F811
    write({"s.json": json.dumps(RECEIPT), "notes.txt": "Mine"})
    write_labels("labels.csv", receipts(6))
    return loaded


def learned(*flags, labels="labels.csv"):
    return run("learn", labels, "-j", "s.json", *flags)


def test_what_is_learned_is_saved_and_may_be_learned_again():
    assert learned("-o", "shops.learned").status == 0
    write_labels("labels.csv", [*receipts(8), ("Shop9", {"shop": "Shop9", "total": "lots"})])
    outcome = learned("-o", "shops.learned")
    assert (outcome.status, outcome.out, len(Learned.load("shops.learned").examples)) == (0, "", 9)
    assert outcome.err.count("lots") == 1


def test_another_file_is_replaced_only_when_asked():
    assert "notes.txt exists, and is not a learned file" in learned("-o", "notes.txt").err
    assert Path("notes.txt").read_text() == "Mine"
    assert learned("-o", "notes.txt", "--overwrite").status == 0
    assert len(Learned.load("notes.txt").examples) == 6


@pytest.mark.parametrize(
    ("labels", "output", "message"),
    [
        ("labels.csv", "labels.csv", "holds the labels"),
        ("labels.csv", ".", "is not a file"),
        ("labels.csv", "nowhere/x.learned", "no folder nowhere"),
        ("absent.csv", "x.learned", "absent.csv"),
    ],
)
def test_a_fault_is_named_before_the_model_is_loaded(labels, output, message, models):
    outcome = learned("-o", output, "--overwrite", labels=labels)
    assert (outcome.status, message in outcome.err, models) == (2, True, [])


def test_labels_may_name_their_column_and_a_learned_file_keeps_its_options():
    write({"labels.csv": Path("labels.csv").read_text().replace("text,", "body,")})
    assert learned("-o", "a.learned", "--column", "body", "--instructions", "Be good.").status == 0
    assert learned("-o", "b.learned", "--no-verbatim", labels="a.learned").status == 0
    assert Learned.load("b.learned").options == {"instructions": "Be good.", "verbatim": False}
