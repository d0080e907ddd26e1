"""Structural tags on vocabularies whose tokens cut triggers anywhere, or are control tokens that spell them."""

import pickle
import random

import pytest

from structgen import Grammar, Matcher, Vocabulary
from structgen.constraints import ir
from structgen.constraints.grammar import from_node, pickle_compiled, root_of
from structgen.errors import ExportError, GrammarError, TokenError
from structgen.masks import allowed_tokens
from structgen.testing import ScriptedModel
from tests.constraints.tags.building import ANY, INTEGER, compiled, const, in_turn, schema, tag, token, triggered

TEXTS = [*map(chr, range(32, 127)), "a<", "<f", "x<f=", "=a>1", "1</", "f>x", "><f=", "<f=b", "</f><f=a>"]
CONTROLS = ["<|call|>", "<|/call|>", '<|"|>', "<|other|>", "<|end|>"]
SPELLINGS = TEXTS + CONTROLS
IDS = {spelling: index for index, spelling in enumerate(SPELLINGS)}
END = IDS["<|end|>"]
VOCABULARY = Vocabulary(
    [text.encode() for text in TEXTS] + [b""] * len(CONTROLS), [END], special={name: IDS[name] for name in CONTROLS}
)
PLAIN = triggered(["<f="], tag("<f=a>", INTEGER, "</f>"))
CALLS = triggered(["<|call|>"], tag("<|call|>f", INTEGER, "<|/call|>"))
GEMMA = schema({"type": "array", "items": {"type": "string", "maxLength": 2}}, style="gemma")


def allows(grammar, *spellings):
    matcher = Matcher(grammar, VOCABULARY)
    try:
        for spelling in spellings:
            matcher.consume(IDS[spelling])
    except TokenError:
        return False
    return matcher.is_accepting()


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        (PLAIN, ["x<f=", "a", ">", "1</", "f>x", "a<"], ["x<f=", "b"]),
        (PLAIN, ["a<", "f", "=a>1", "</f><f=a>", "1</", "f", ">"], ["a<", "f", "=", "a<"]),
        (CALLS, ["a", "<|call|>", "f", "1", "<|/call|>", "b"], ["a", "<|call|>", "a"]),
        (CALLS, [*"a<|call|>f1", "<|/call|>"], [*"a<|call|>a"]),
        (CALLS, ["<|call|>", *"f1<|/call|>"], ["<|/call|>"]),
        (CALLS, ["a"], ["<|other|>"]),
        (triggered(["<|c"], tag("<|call|>", INTEGER, ";")), ["a", "<|call|>", "1", ";"], ["<|call|>", ";"]),
        (triggered(["a<|call|>"], tag("a<|call|>", const(""), ";")), ["a", "<|call|>", ";"], ["<|call|>", ";"]),
        (triggered(["<|call|>"], *CALLS["tags"], excludes=["a<"]), ["<|call|>", *"f1<|/call|>"], ["a", "<|call|>"]),
        (tag("", ANY, "<|/call|>"), ["a", "<|/call|>"], ["<|/call|>", "<|/call|>"]),
        (GEMMA, ["[", '<|"|>', "a", '<|"|>', "]"], ["[", '<|"|>', "<|other|>", '<|"|>', "]"]),
        (const("a<|end|>"), [*"a<|end|>"], ["a", "<|end|>"]),
    ],
)
def test_a_marker_may_be_cut_anywhere_or_be_a_control_token(format, good, bad):
    grammar = compiled(format)
    for one in grammar, pickle.loads(pickle.dumps(grammar)), pickle.loads(pickle_compiled(grammar)):
        assert allows(one, *good)
        assert not allows(one, *bad)
    assert grammar.matches("".join(good))


@pytest.mark.parametrize("format", [PLAIN, CALLS, CALLS | {"at_least_one": True}, in_turn(ANY, GEMMA)])
def test_whatever_the_masks_let_begin_can_be_closed_into_a_valid_text(format):
    grammar, rng, row = compiled(format), random.Random(0), VOCABULARY.new_bitmask()
    for _ in range(40):
        matcher, tokens = Matcher(grammar, VOCABULARY), []
        for _ in range(20):
            matcher.fill_bitmask(row)
            allowed = allowed_tokens(row).tolist()
            assert allowed == [token for token in range(len(VOCABULARY)) if matcher.allows(token)]
            assert grammar.matches("".join(SPELLINGS[token] for token in tokens + matcher.completion()))
            if allowed := [token for token in allowed if token != END]:
                tokens += rng.choices(allowed, [len(SPELLINGS[token]) ** 3 for token in allowed])
                matcher.consume(tokens[-1])


def test_one_grammar_suits_each_vocabulary():
    grammar = compiled(const("<|call|>"))
    other = Vocabulary([b"<|call|>", b"<", *(bytes([byte]) for byte in b"|cal>"), b""], [7])
    assert Matcher(grammar, VOCABULARY).completion() == [IDS["<|call|>"]]
    assert Matcher(grammar, other).completion() == [0]


def test_control_tokens_still_count_within_a_larger_grammar():
    healed = from_node(ir.sequence((ir.Literal("b"), root_of(compiled(CALLS)))))
    assert allows(healed, "b", "<|call|>", "f", "1", "<|/call|>")


CALL = tag(token("<|call|>"), INTEGER, token("<|/call|>"))
TOKEN_TAGS = {"type": "token_triggered_tags", "trigger_tokens": ["<|call|>"], "tags": [CALL]}
ONE_CALL = ["<|call|>", "1", "<|/call|>"]
SOME = {"type": "any_tokens", "exclude_tokens": ["a<", IDS["<f"], "<|call|>"]}


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        (token(IDS["<f"]), ["<f"], [["<", "f"]]),
        ({"type": "exclude_token", "exclude_tokens": ["<f"]}, ["<|other|>"], [["<f"], [], ["a", "a"]]),
        (SOME, ["a", "<", "<|other|>"], [["a<"], ["<f"], ["<|call|>"]]),
        (SOME | {"max_tokens": 2}, ["x<f=", "a"], [["a", "a", "a"]]),
        (tag("[", SOME, token("<|other|>")), ["[", "a", "<|other|>"], [["[", "<|other|>", "<|other|>"]]),
        (TOKEN_TAGS, [*"<|call|>", *ONE_CALL, "a", *ONE_CALL], [["<|call|>", "a"]]),
        (TOKEN_TAGS | {"exclude_tokens": ["<|other|>"]}, ["a"], [["<|other|>"]]),
        (TOKEN_TAGS | {"at_least_one": True}, [*ONE_CALL, "a"], [["a", *ONE_CALL], []]),
        (TOKEN_TAGS | {"stop_after_first": True}, ["a", *ONE_CALL], [[*ONE_CALL, "a"]]),
        ({"type": "token_dispatch", "rules": [["<f", INTEGER]]}, ["a", "<f", "1", "a"], [["<f", "a"]]),
    ],
)
def test_the_formats_that_name_tokens_match_whole_tokens(format, good, bad):
    grammar = compiled(format)
    assert allows(grammar, *good)
    assert not any(allows(grammar, *tokens) for tokens in bad)


@pytest.mark.parametrize("format", [token("<|none|>"), SOME | {"exclude_tokens": ["a", "<|none|>"]}])
def test_a_spelling_that_the_vocabulary_lacks_is_refused(format):
    with pytest.raises(GrammarError, match=r"no token that is spelled <\|none\|>"):
        Matcher(compiled(format), VOCABULARY)


@pytest.mark.parametrize(
    ("name", "words"), [("<|end|>", "ends generation"), (END, "ends generation"), (len(SPELLINGS), "has no token")]
)
def test_a_token_that_no_output_can_hold_is_refused_and_does_not_ban_its_tag(name, words):
    closed = TOKEN_TAGS | {"tags": [tag(token("<|call|>"), INTEGER, token(name))]}
    optional = {"type": "optional", "content": token(name)}
    for format in closed, optional, {"type": "token_dispatch", "rules": [[name, INTEGER]]}:
        with pytest.raises(GrammarError, match=words):
            Matcher(pickle.loads(pickle_compiled(compiled(format))), VOCABULARY)
    assert allows(compiled(SOME | {"exclude_tokens": [name]}), "a")


def test_a_spelling_that_two_tokens_share_names_the_same_one_everywhere():
    grammar = compiled({"type": "token_dispatch", "rules": [["a", const("1")], ["b", const("1")]]})
    matcher = Matcher(grammar, Vocabulary([b"a", b"b", b"1", b"a", b""], [4]))
    matcher.consume(0)
    assert not matcher.is_accepting()


def test_tokens_are_exported_where_gbnf_can_name_them():
    assert allows(Grammar.from_gbnf(compiled(TOKEN_TAGS).to_gbnf()), "a", *ONE_CALL)
    with pytest.raises(ExportError, match="a token needs ids"):
        compiled(SOME).to_gbnf()


def test_a_tag_that_the_token_limit_cuts_is_closed():
    grammar = compiled(triggered(["<f"], tag("<f>", schema({"type": "array"}), "</f>")))
    result = ScriptedModel([f"Well <f>{list(range(50))}</f>"]).generate("Count.", grammar, max_tokens=30)
    assert result.finish_reason == "length"
    assert result.value.endswith("]</f>")
    assert grammar.matches(result.value)
