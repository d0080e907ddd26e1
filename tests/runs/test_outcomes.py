import pytest

from structgen.documents.records import Record
from structgen.errors import InputError
from structgen.runs.outcomes import Outcome, with_outcomes


def records(*texts):
    return [Record.of("t.csv", {}, text) for text in texts]


def echo(documents):
    return (Outcome(document.text) for document in documents)


def test_only_records_with_no_error_and_no_earlier_outcome_are_extracted():
    def recall(record):
        return (record, Outcome("recalled")) if record.text == "b" else None

    rows = with_outcomes(records("skipped", "", "a", "b", "c"), echo, start=1, recall=recall)
    assert [outcome.json or outcome.error for _, outcome in rows] == ["the text is empty", "a", "recalled", "c"]


@pytest.mark.parametrize("later", [("b",), ("a", "b")])
def test_an_outcome_never_goes_to_another_text(later):
    class Changing:
        versions = iter([records("a"), records(*later)])

        def __iter__(self):
            return iter(next(self.versions))

    with pytest.raises(InputError, match="changed during the run"):
        list(with_outcomes(Changing(), echo))
