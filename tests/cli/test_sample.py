import json

from tests.cli.running import in_scratch_folder, run  # noqa: F401


def test_a_seed_gives_the_same_texts_and_check_accepts_them():
    first, again, other = (run("sample", "invoice", "-n", "3", "--seed", seed).out for seed in "112")
    assert first == again != other
    assert len(first.splitlines()) == 3
    assert run("check", "invoice", "--lines", "--exact", stdin=first.encode()).status == 0


def test_texts_are_utf_8_in_any_locale():
    assert run("sample", "--regex", "thé", "-n", "1").out == "thé\n"


def test_json_keeps_a_text_of_several_lines_on_one():
    assert [json.loads(line) for line in run("sample", "--regex", "a\nb", "--json").out.splitlines()] == ["a\nb"] * 5


def test_output_that_cannot_be_written_is_an_error_without_a_traceback(monkeypatch):
    def refuse(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("structgen.cli.sample.show", refuse)
    assert run("sample", "--regex", "a") == (2, "", "error: No space left on device\n")
