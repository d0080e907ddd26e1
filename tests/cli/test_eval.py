import json
from pathlib import Path

import pytest

import structgen
from tests.cli.running import in_scratch_folder, run, write  # noqa: F401
from tests.evaluation.receipts import RECEIPT, Cashier, loaded, receipts, write_labels  # noqa: F401


@pytest.fixture(autouse=True)
def models(in_scratch_folder, loaded):  # noqa: F811
    write({"s.json": json.dumps(RECEIPT)})
    write_labels("truth.csv", receipts(12))
    return loaded


def evaluated(*flags):
    return run("eval", "truth.csv", "-j", "s.json", *flags)


def f1s(*flags):
    columns = json.loads(evaluated("--json", *flags).out)["columns"]
    return {column["name"]: column["overall"]["f1"]["value"] for column in columns}


def test_it_prints_scores_advice_and_mistakes_and_writes_the_report():
    outcome = evaluated("--mistakes", "1", "--report", "eval.html")
    lines = [" ".join(line.split()) for line in outcome.out.splitlines()]
    assert outcome.status == 0
    assert "shop 12 100.0 (75.7 to 100.0) 100.0 (75.7 to 100.0) 100.0 (75.7 to 100.0)" in lines
    assert "too few to prove 98% precision: it takes 149 values, not 24." in outcome.out
    assert (outcome.out.count("Subtotal [1"), outcome.out.count("Total [2")) == (1, 1)
    assert "<svg" in Path("eval.html").read_text("utf-8")


def test_models_and_flags_stand_side_by_side(models):
    assert f1s("-m", "dull", "-m", "clever", "-t", "1", "--versus", "--instructions 'Be good.'") == {
        "dull": 0.5,
        "dull --instructions 'Be good.'": 1,
        "clever": 1,
        "clever --instructions 'Be good.'": 1,
    }
    assert models == [{"source": "dull", "n_threads": 1}, {"source": "clever", "n_threads": 1}]
    assert "+50.0 (+50.0 to +50.0) *" in evaluated("--versus", "-m clever").out


def test_examples_are_shown_beside_a_run_without_them():
    write_labels("known.csv", receipts(8, 20))
    assert f1s("--examples", "known.csv") == {"without examples": 0.5, "with examples": 1}
    assert f1s("--examples", "known.csv", "--no-baseline") == {"default model": 1}
    assert f1s("--versus", "--examples known.csv") == {"default model": 0.5, "--examples known.csv": 1}
    assert "note: left out 4 documents that the examples have too." in evaluated("--examples", "known.csv").err


def test_the_options_of_a_learned_file_apply_without_its_examples_too():
    with Cashier() as model:
        model.learn(receipts(20, 23), RECEIPT, instructions="Be good.").save("a.learned")
    assert f1s("--examples", "a.learned") == {"without examples": 1, "with examples": 1}


def test_labels_may_name_their_column():
    write({"truth.csv": Path("truth.csv").read_text().replace("text,", "body,")})
    assert f1s("--column", "body") == {"default model": 0.5}


def test_an_output_is_scored_with_no_model(models):
    with Cashier() as model:
        structgen.extract_files("truth.csv", RECEIPT, "out.csv", model=model)
    assert (f1s("--output", "out.csv"), models) == ({"out.csv": 0.5}, [])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--fail-under", "0.5", "--fail-under", "shop=100%"], None),
        (["--fail-under", "0.51"], "The F1 overall is 50.00%, which is under 51.00%."),
        (["--fail-under", "0.1", "--fail-under", "/total=1%"], "The F1 of total is 0.00%, which is under 1.00%."),
        (["--fail-under", "1", "-m", "dull", "-m", "clever"], None),
    ],
)
def test_a_low_f1_fails_the_job_after_the_results(flags, complaint):
    outcome = evaluated(*flags)
    assert (outcome.status, "(overall)" in outcome.out) == (int(bool(complaint)), True)
    assert [line for line in outcome.err.splitlines() if "under" in line] == [complaint] * bool(complaint)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fail-under", "90"], "--fail-under takes a share from 0 to 1, such as 0.9 or 90%, not '90'"),
        (["--fail-under", "sum=0.9"], "names 'sum', but the labelled fields are 'shop', 'total'"),
        (["--precision", "nan"], "--precision takes a share"),
        (["--precision", "100%"], "--precision must be above 0 and below 1"),
        (["--report", "truth.csv"], "truth.csv exists, and is not the report of an evaluation"),
        (["--versus", "--nonsense"], "--versus '--nonsense': No such option"),
        (["--versus", "--instructions 'open"], "No closing quotation"),
        (["--versus", " "], "it takes flags"),
        (["--versus", "--locale nowhere"], "nowhere"),
        (["-m", "a", "-m", "a"], "a is given twice"),
        (["--output", "truth.csv"], "truth.csv cannot be scored: there is no truth.csv.resume"),
        (["--output", "truth.csv", "--think"], "--think does not apply to --output"),
        (["--json", "--mistakes", "3"], "--mistakes does not apply to --json"),
        (["--examples", "absent.csv"], "absent.csv"),
    ],
)
def test_a_fault_is_named_before_any_model_is_loaded(flags, message, models):
    outcome = evaluated(*flags)
    assert (outcome.status, outcome.out, models) == (2, "", [])
    assert message in outcome.err
