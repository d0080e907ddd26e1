"""An error's fields, and each front end's words for them."""

import pickle
import re

import pytest

from structgen import Grammar, Sampling, State, StructgenError
from structgen.server.failures import Failure
from structgen.testing import ScriptedModel
from tests.cli.running import in_scratch_folder, run  # noqa: F401

SET = '{"properties": {"a": {"type": "array", "items": {"type": "string"}, "uniqueItems": true}}}'


def ask(*arguments, **options):
    return ScriptedModel(["[1]"], n_ctx=100)(*arguments, **options)


def caught(action):
    with pytest.raises(StructgenError) as raised:
        action()
    return raised.value


@pytest.mark.parametrize(
    ("action", "code", "option", "place"),
    [
        (lambda: ask("a", max_tokens=0), "invalid_value", "max_tokens", None),
        (lambda: ask("a", re.compile("a{9}"), max_tokens=1), "budget_too_small", "max_tokens", None),
        (lambda: ask("a " * 99), "context_length_exceeded", None, None),
        (lambda: ask("a", re.compile("a{99}")), "context_length_exceeded", None, None),
        (lambda: ask("a", stop=""), "invalid_value", "stop", None),
        (lambda: ScriptedModel([]).generate("a", tools=[7]), "invalid_value", "tools", None),
        (lambda: Sampling(logit_bias={-1: 0}), "invalid_value", "logit_bias", None),
        (lambda: Grammar.from_regex("a("), "invalid_constraint", None, "line 1, column 2"),
        (lambda: Grammar.from_json_schema(SET).to_gbnf(), "invalid_constraint", None, "/properties/a/uniqueItems"),
        (lambda: Grammar.from_type(list[int]).parse('["a"]'), "invalid_output", None, "/0"),
        (lambda: State.load("none.state"), "invalid_state", None, "none.state"),
    ],
)
def test_an_error_has_its_fields_also_in_another_process(action, code, option, place):
    error = caught(action)
    for copy in error, pickle.loads(pickle.dumps(error)):
        assert (copy.code, copy.option, copy.place, str(copy)) == (code, option, place, str(error))


def test_each_front_end_spells_an_option_in_its_own_way():
    assert "Pass strict=False to" in str(caught(lambda: Grammar.from_json_schema(SET).to_gbnf()))
    assert "Pass --no-strict to" in run("compile", SET).err
    failure = Failure.of(caught(lambda: ask("a", max_tokens=0)), "n_predict", {"max_tokens": "n_predict"})
    assert str(failure) == "n_predict must be an integer of at least 1, not 0"


def test_a_users_words_are_never_taken_for_an_option():
    assert "/properties/strict=False/type" in run("compile", '{"properties": {"strict=False": {"type": 7}}}').err
    assert Failure.of(caught(lambda: ask([{"role": "n_ctx", "content": "a"}]))).code == "invalid_prompt"
