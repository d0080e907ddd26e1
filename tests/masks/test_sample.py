import json
import re
import sqlite3
from contextlib import closing
from typing import Annotated

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator

from structgen.constraints import bundled
from structgen.constraints.grammar import Grammar, program_of
from structgen.errors import GrammarError, OptionError
from structgen.masks.sample import sample


def draw(grammar, count=20, seed=0):
    return sample(grammar, count=count, seed=seed)


@pytest.mark.parametrize("name", bundled.names())
def test_samples_of_everything_bundled_are_valid_varied_and_plain(name):
    grammar = Grammar.builtin(name)
    texts = draw(grammar)
    assert all(map(program_of(grammar).matches, texts))
    assert len(set(texts)) >= 10
    assert all(re.fullmatch(r"[ -\[\]-~\t\n]{1,2000}", text) for text in texts)


def test_sqlite_reads_sampled_statements():
    with closing(sqlite3.connect(":memory:")) as database:
        for statement in draw(Grammar.builtin("sql-select"), 100):
            with pytest.raises(sqlite3.OperationalError, match="no such table"):
                database.execute(statement)


@pytest.mark.parametrize("options", [["yes", "no", "はい"], ["a b", "a\tc"], ["a\\b", "a/b"], ["1", "12", "1.5"]])
def test_every_alternative_turns_up(options):
    assert set(draw(Grammar.from_regex("|".join(map(re.escape, options))), 60)) == set(options)


def test_a_seed_gives_the_same_texts():
    dates = Grammar.builtin("iso-date")
    assert draw(dates, 3, seed=1) == draw(dates, 5, seed=1)[:3] != draw(dates, 3, seed=2)


@pytest.mark.parametrize("arguments", [{"grammar": "a+"}, {"count": -1}, {"count": "5"}, {"seed": 0.5}])
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(OptionError, match=f"{next(iter(arguments))} must be"):
        sample(**{"grammar": Grammar.from_regex("a+"), **arguments})


def test_free_text_is_words():
    texts = [json.loads(text) for text in draw(Grammar.from_json_schema({"type": "string", "minLength": 20}))]
    assert all(re.fullmatch(r"[a-z]{3,7}( [a-z]{3,7})+", text) for text in texts)


@pytest.mark.parametrize(
    "gbnf",
    [
        'root ::= "(" root root root root ")" | "<" root root ">" | "x"',
        'root ::= root root | "a" | ""',
        "root ::= [ab]{50000}",
    ],
)
def test_explosive_and_long_grammars_end(gbnf):
    grammar = Grammar.from_gbnf(gbnf)
    assert all(map(program_of(grammar).matches, draw(grammar, 3)))


@pytest.mark.parametrize("pattern", [r"(?=.*[A-Z])(?=.*\d)(?=.*[!@#]).{8,}", r".*@.*\.com", r".*error \d+.*"])
def test_a_search_does_not_ramble_until_it_is_cut_off(pattern):
    assert all(re.fullmatch(pattern, text) and len(text) < 150 for text in draw(Grammar.from_regex(pattern), 5))


def test_what_masks_cannot_enforce_still_holds():
    schema = {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 30}
    arrays = [json.loads(text) for text in draw(Grammar.from_json_schema(schema, strict=False), 5)]
    assert all(len(set(array)) == len(array) for array in arrays)


def test_a_validator_that_refuses_everything_is_an_error_and_not_a_hang():
    def never(value):
        raise ValueError("never")

    with pytest.raises(GrammarError, match=r"in a row failed validation.*never"):
        draw(Grammar.from_type(Annotated[int, AfterValidator(never)]))


def test_a_models_tokens_are_not_taken_for_bytes():
    with pytest.raises(GrammarError, match="names tokens"):
        draw(Grammar.from_gbnf("root ::= <[65]>"))


PATTERNS = st.recursive(
    st.sampled_from(["a", "é", "😀", ".", r"\w", r"\d", r"\s", r"\\", "[^a-z]", r"[\x00-\x08]", "[^\x00-\x7f]"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["", "|"]), inner).map("".join)
        | st.builds("({}){}".format, inner, st.sampled_from(["?", "{2,4}"]))
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(PATTERNS, st.sampled_from(["", "*", "+"]), st.integers(0, 99))
def test_re_accepts_samples_of_random_regexes(pattern, repeat, seed):
    pattern = f"({pattern}){repeat}"
    assert all(re.fullmatch(pattern, text) for text in draw(Grammar.from_regex(pattern), 3, seed))
