import io
import queue
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import structgen
from structgen._internal import slow_steps
from structgen._internal.slow_steps import shown_if_slow
from tests.cli.running import in_scratch_folder  # noqa: F401
from tests.evaluation.receipts import RECEIPT, cashier, receipts  # noqa: F401


class Terminal(queue.SimpleQueue):
    write = queue.SimpleQueue.put

    def isatty(self):
        return True

    def flush(self):
        pass


@contextmanager
def steps_shown(stderr):
    """Each step that would be shown if it were slow, as it stands at its end."""
    steps = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        patch.setattr(slow_steps, "_tick", lambda step, ended: ended.wait() and steps.append(str(step)))
        yield steps


def test_a_slow_step_says_how_far_it_is(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(slow_steps, "_FIRST_SECONDS", 0)
    with shown_if_slow("Reading", 1200, 3):
        assert terminal.get(timeout=30).startswith("Reading: 3 of 1,200 (0:00:")


def test_a_quick_step_says_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(slow_steps, "_FIRST_SECONDS", 600)
    with shown_if_slow("Reading"):
        pass
    assert terminal.empty()


def test_only_the_outer_step_is_shown():
    with steps_shown(Terminal()) as steps, shown_if_slow("Outer"), shown_if_slow("Inner"):
        pass
    assert steps == ["Outer"]


LEARNING = ["Reading the labelled documents: 3 of 3", "Learning from 3 examples"]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda model: structgen.read("a.txt"), ["Reading a.txt"]),
        (lambda model: model.learn(receipts(3), RECEIPT), LEARNING),
        (
            lambda model: structgen.extract_files("a.txt", RECEIPT, "out.csv", model=model, overwrite=True),
            ["Checking the input", "Extracting records: 1 of 1"],
        ),
        (
            lambda model: structgen.evaluate(receipts(2), RECEIPT, model=model),
            ["Reading the labelled documents: 2 of 2", "Extracting records (model): 2 of 2", "Scoring the records"],
        ),
    ],
    ids=["read", "learn", "extract_files", "evaluate"],
)
def test_long_calls_show_their_steps_only_at_a_terminal(cashier, call, expected):  # noqa: F811
    Path("a.txt").write_text(receipts(1)[0][0])
    for stderr, wanted in [(Terminal(), expected), (io.StringIO(), []), (None, [])]:
        with steps_shown(stderr) as steps:
            call(cashier)
        assert steps == wanted
