import json
import re
from pathlib import Path

import pytest

import structgen
from structgen.documents.document import Word, single_page
from structgen.errors import InputError, ModelError, OptionError
from structgen.extraction.examples.corrections import CheckedDocument, Correction, Corrections
from tests.cli.running import in_scratch_folder  # noqa: F401
from tests.evaluation.receipts import RECEIPT, cashier, loaded, receipts, write_labels  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def model(cashier):  # noqa: F811
    return cashier


@pytest.fixture
def evaluate(model):
    return lambda labels, **options: structgen.evaluate(labels, RECEIPT, **{"model": model} | options)


def f1s(evaluation):
    return {column.name: column.overall.f1.value for column in evaluation.columns}


def test_each_field_gets_a_score_and_each_mistake_its_passages(evaluate):
    evaluation = evaluate(iter(receipts(12)))
    assert (evaluation.documents, evaluation.notes, evaluation.overall.f1.value) == (12, (), 0.5)
    assert {name: score.f1.value for name, score in evaluation.fields.items()} == {"shop": 1, "total": 0}
    mistake = next(it for it in evaluation.mistakes if it.document == "labels[3]")
    assert (mistake.value, mistake.passage.words, mistake.label_passage.words) == (103, "103", "203")
    assert (evaluation.columns[0].seconds_per_record is None, evaluation.columns[0].learning_seconds) == (False, None)


def test_a_record_that_fails_is_scored_and_the_others_go_on(evaluate):
    evaluation = evaluate([("Shop1\nSubtotal", {"shop": "Shop1"}), *receipts(2, 4)], instructions="Mind.")
    assert (evaluation.columns[0].failed, evaluation.overall.right, evaluation.overall.labelled) == (1, 4, 5)


@pytest.mark.parametrize("labels", ["pair", "labels.csv", "out.csv", "out.csv.corrections"])
def test_the_confidence_of_a_scan_has_the_doubt_of_ocr(evaluate, model, monkeypatch, labels):
    scan = single_page(["Shop1\nSubtotal ", Word("101", (0, 0, 9, 9), 0.25), "\nTotal 201"], 99, 99, is_scanned=True)
    for module in ("reading", "texts"):
        monkeypatch.setattr(f"structgen.documents.{module}.read_file", lambda *_: scan)
    Path("scan.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    Path("labels.csv").write_text("file,total\nscan.png,201\n")
    structgen.extract_files("scan.png", RECEIPT, "out.csv", model=model)
    Corrections(Path("out.csv")).add(CheckedDocument(scan.text, "scan.png"), Correction('{"total": 201}', ("/total",)))
    [of_text] = evaluate([(scan.text, {"total": 201})]).mistakes
    [of_scan] = evaluate([(scan, {"total": 201})] if labels == "pair" else labels).mistakes
    assert 0 < of_scan.confidence == pytest.approx(of_text.confidence / 4, rel=1e-3)


def test_options_are_compared_on_the_same_documents(evaluate):
    evaluation = evaluate(receipts(12), compare={"plain": {}, "told": {"instructions": "Mind."}})
    assert f1s(evaluation) == {"plain": 0.5, "told": 1}
    assert (evaluation.overall.gain.low, evaluation.fields["shop"].gain.high) == (0.5, 0)


def test_a_model_is_loaded_once_for_its_columns(loaded):  # noqa: F811
    compare = {"a": {}, "b": {"instructions": "Mind."}, "c": {"model": "clever"}}
    assert f1s(structgen.evaluate(receipts(3), RECEIPT, compare=compare)) == {"a": 0.5, "b": 1, "c": 1}
    assert loaded == [{"source": None}, {"source": "clever"}]


def test_a_later_model_that_is_missing_costs_no_run(evaluate, model):
    with pytest.raises(ModelError, match=r"missing\.gguf"):
        evaluate(receipts(3), compare={"a": {}, "b": {"model": "./missing.gguf"}})
    assert model.calls == []


def test_documents_that_are_examples_are_left_out_of_every_column(evaluate, model):
    evaluation = evaluate(receipts(30), examples=((text.upper(), value) for text, value in receipts(10)))
    assert f1s(evaluation) == {"without examples": 0.5, "with examples": 1}
    assert (evaluation.documents, evaluation.notes) == (20, ("left out 10 documents that the examples have too.",))
    assert [texts for texts, _ in model.calls] == [[text for text, _ in receipts(10, 30)]] * 2


@pytest.mark.parametrize(
    ("options", "folds", "examples"),
    [
        ({"examples": receipts(20)}, 5, 20),
        ({"examples": receipts(19)}, 5, 19),
        ({"folds": 4}, 4, 20),
        ({"folds": 2, "examples": receipts(15, 25)}, 2, 25),
    ],
)
def test_in_cross_validation_each_document_is_scored_once_with_all_other_examples(
    options, folds, examples, evaluate, model
):
    evaluation = evaluate(receipts(20), baseline=False, **options)
    assert (evaluation.documents, f1s(evaluation), len(model.calls)) == (20, {"model": 1}, folds)
    assert sorted(text for texts, _ in model.calls for text in texts) == sorted(text for text, _ in receipts(20))
    for texts, known in model.calls:
        assert set(known) == {text for text, _ in receipts(examples)} - set(texts)


def test_what_was_learned_serves_as_examples_and_as_labels(evaluate, model):
    model.learn(receipts(10), RECEIPT).save("shops.learned")
    assert evaluate(receipts(15), examples="shops.learned").documents == 5
    model.calls.clear()
    assert evaluate("shops.learned", examples=structgen.Learned.load("shops.learned")).documents == 10
    assert all(set(texts).isdisjoint(known) for texts, known in model.calls)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_outputs_show_what_corrections_gain_on_the_other_documents(suffix, model, evaluate):
    before, after = f"before.{suffix}", f"after.{suffix}"
    write_labels("truth.csv", receipts(30))
    Path("new.jsonl").write_text("".join(json.dumps({"body": text}) + "\n" for text, _ in reversed(receipts(30))))
    structgen.extract_files("new.jsonl", RECEIPT, before, column="body", model=model)
    for text, value in receipts(10):
        Corrections(Path(before)).add(
            CheckedDocument(text, "new.jsonl"), Correction(json.dumps(value), ("/shop", "/total"))
        )
    structgen.extract_files("new.jsonl", RECEIPT, after, column="body", model=model, examples=before)
    model.calls.clear()

    stored = structgen.evaluate("truth.csv", RECEIPT, outputs=[before, after])
    assert (stored.documents, f1s(stored), model.calls) == (20, {before: 0.5, after: 1}, [])
    assert stored.notes == (f"left out 10 documents corrected in the review of {before}.",)
    assert structgen.evaluate("truth.csv", RECEIPT, outputs=after).documents == 20
    run = evaluate("truth.csv", examples=before)
    assert (run.documents, list(f1s(run).values())) == (20, [0.5, 1])


def test_an_output_stands_beside_a_run_on_the_documents_that_it_has(model, evaluate):
    Path("scans").mkdir()
    for number, (text, _) in enumerate(receipts(12)):
        Path(f"scans/{number}.txt").write_text(text)
    structgen.extract_files("scans", RECEIPT, "out.csv", model=model)
    evaluation = evaluate(receipts(15), outputs=["out.csv"], instructions="Mind.")
    assert f1s(evaluation) == {"out.csv": 0.5, "model": 1}
    assert evaluation.notes == ("left out 3 documents that out.csv lacks.",)
    with pytest.raises(InputError, match=r"out\.csv has none of the labelled documents"):
        evaluate(receipts(20, 22), outputs=["out.csv"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 1}, "precision must be above 0 and below 1"),
        ({"precision": 98}, "precision must be a finite number from 0 to 1"),
        ({"folds": 1}, "folds must be an integer of at least 2"),
        ({"folds": 4}, "folds is 4, which is more than the 3 documents"),
        ({"baseline": True}, "baseline needs examples or folds"),
        ({"compare": ["a", "b"]}, "compare must map each column's name"),
        ({"compare": {"a": "b"}}, "compare must map names to options"),
        ({"compare": {"a": {}, "b": {"local": "en"}}}, "no option local, which 'b' has"),
        ({"compare": {"a": {}, "b": {"locale": "nowhere"}}}, "nowhere"),
        ({"model": 7}, "model must be a string or a path"),
        ({"model": None, "outputs": "out.csv", "think": True}, "think does not apply to outputs"),
    ],
)
def test_a_bad_option_is_refused_before_any_run(options, message, evaluate, model):
    with pytest.raises(OptionError, match=re.escape(message)):
        evaluate(receipts(3), **options)
    assert model.calls == []


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([], {}, "no labelled document"),
        (receipts(1), {"examples": receipts(1)}, "Nothing is left to score without the 1 document that the examples"),
        (receipts(3), {"outputs": "out.csv"}, "out.csv is no file"),
    ],
)
def test_having_nothing_to_score_is_an_error(labels, options, message, evaluate):
    with pytest.raises(InputError, match=message):
        evaluate(labels, **options)
