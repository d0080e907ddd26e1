import pytest

from structgen.chat.calls import shortlist as module
from structgen.chat.calls.shortlist import shortlist, usual_count
from structgen.errors import ModelError
from structgen.tools import Tool

NOUNS = ["invoice", "ticket", "photo", "playlist", "warehouse", "recipe", "contract", "printer", "parcel", "lesson"]
TOOLS = [
    *(
        Tool(f"{verb}_{noun}", f"{verb.title()} a {noun}.")
        for verb in ("create", "delete", "copy", "rename")
        for noun in NOUNS
    ),
    Tool("getForecast", "The weather in a city."),
    Tool("x7.run", "Does the usual."),
]


def user(text):
    return {"role": "user", "content": text}


def shown(*messages, count=4, chosen=()):
    return [tool.name for tool in shortlist(TOOLS, list(messages), count, chosen)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Get rid of that picture", {"delete_photo"}),
        ("Will I need an umbrella?", {"getForecast"}),
        ("Rename the contract. Then tell me if it will rain.", {"rename_contract", "getForecast"}),
        ("Copy the parcel, and then use x7.run.", {"copy_parcel", "x7.run"}),
        ("Here are my notes. " + "Nothing happened on this day. " * 500 + "Delete the recipe.", {"delete_recipe"}),
        ("", set()),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_the_likely_tools_are_shown(text, names):
    assert names <= set(found := shown(user(text)))
    assert len(found) == 4


def test_the_list_stays_as_it_is_until_another_tool_is_wanted():
    first = shown(ask := user("Create an invoice"))
    call = {"role": "assistant", "content": "", "tool_calls": [{"name": first[1], "arguments": {}}]}
    talk = [ask, call, {"role": "tool", "content": "Rain and printers."}, user("Yes, please")]
    assert shown(*talk) == first
    later = shown(*talk, user("What is the weather in Oslo?"))
    assert later[:2] == first[:2]
    assert "getForecast" in later


def test_a_tool_that_is_chosen_or_that_the_system_message_names_is_shown():
    assert "x7.run" in shown(user("Create an invoice"), chosen=["x7.run"])
    assert "x7.run" in shown({"role": "system", "content": "Start with x7.run."}, user("Create an invoice"))
    assert len(shown({"role": "system", "content": "No user has spoken."})) == 4


def test_without_the_sentence_model_words_decide(monkeypatch, caplog):
    def offline():
        raise ModelError("it cannot be downloaded")

    monkeypatch.setattr(module, "sentence_model", offline)
    monkeypatch.setattr(module, "_knows_meanings", module._knows_meanings.__wrapped__)
    monkeypatch.setattr(module, "_comparison", module._comparison.__wrapped__)
    assert shown(user("Delete the recipe"))[0] == "delete_recipe"
    assert "words alone" in caplog.text


def test_few_tools_are_all_shown_unless_they_crowd_the_context():
    assert [usual_count(TOOLS[:32], 4096), usual_count(TOOLS, 100_000), usual_count(TOOLS[:32], 1024)] == [32, 10, 10]
