import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from structgen import Grammar, Matcher, Vocabulary
from structgen.errors import GrammarError, LimitError, OptionError, TokenError
from structgen.masks import allowed_tokens

WORDS = [b'{"', b'":', b"name", b"age", b' "', b'",', b'"}', b'": "', b"ab", b"abc", b", ", b"\xc3\xa9", b"a" * 20]
PIECES = [bytes([byte]) for byte in range(256)] + WORDS + [b"", b""]
CONTROL, END = len(PIECES) - 2, len(PIECES) - 1
PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string", "maxLength": 30}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}


def make_vocabulary(**options):
    return Vocabulary(PIECES, [END], special={"<think>": CONTROL}, **options)


@pytest.fixture(scope="module")
def vocabulary():
    return make_vocabulary()


def mask(matcher):
    row = matcher.vocabulary.new_bitmask()
    matcher.fill_bitmask(row)
    return set(allowed_tokens(row).tolist())


def after(grammar, vocabulary, text):
    matcher = Matcher(grammar, vocabulary)
    for byte in text.encode():
        matcher.consume(byte)
    return matcher


def spelled(tokens):
    return [PIECES[token] for token in tokens]


def test_token_t_is_bit_t_mod_32_of_word_t_div_32(vocabulary):
    row = np.full(12, -1, dtype=np.int32)
    Matcher(Grammar.from_regex("[?A]"), vocabulary).fill_bitmask(row)
    assert row.view(np.uint32).tolist() == [0, 1 << 31, 1 << 1] + [0] * 9


@pytest.mark.parametrize("token", [ord("x"), CONTROL, END, -1, len(PIECES), 2**40])
def test_a_masked_token_raises_and_changes_nothing(vocabulary, token):
    matcher = after(Grammar.from_regex("abc"), vocabulary, "a")
    with pytest.raises(TokenError, match=f"token {token} is not allowed at position 1"):
        matcher.consume(token)
    assert mask(matcher) == {ord("b")}


def test_only_end_tokens_follow_an_end_token_until_it_is_rolled_back(vocabulary):
    matcher = after(Grammar.from_regex("x+"), vocabulary, "x")
    matcher.consume(END)
    assert (mask(matcher), matcher.allows(ord("x")), matcher.completion()) == ({END}, False, [])
    matcher.rollback(1)
    assert mask(matcher) == {ord("x"), END}


@pytest.mark.parametrize("count", [-1, 3])
def test_rolling_back_too_far_raises(vocabulary, count):
    with pytest.raises(TokenError, match="of 2 tokens"):
        after(Grammar.from_regex("x+"), vocabulary, "xx").rollback(count)


@pytest.mark.parametrize("duplicate", [Matcher.fork, copy.copy, copy.deepcopy])
def test_a_fork_goes_its_own_way(vocabulary, duplicate):
    matcher = after(Grammar.from_regex("xy|xz!"), vocabulary, "x")
    fork = duplicate(matcher)
    fork.consume(ord("z"))
    matcher.consume(ord("y"))
    assert (matcher.is_accepting(), fork.is_accepting()) == (True, False)
    fork.rollback(2)
    assert mask(fork) == {ord("x")}


def test_a_control_token_is_never_text(vocabulary):
    assert CONTROL not in mask(Matcher(Grammar.from_regex("(?s).*"), vocabulary))


def test_a_grammar_can_name_a_control_token(vocabulary):
    matcher = Matcher(Grammar.from_gbnf('root ::= <think> "a"'), vocabulary)
    assert mask(matcher) == {CONTROL}
    assert matcher.completion() == [CONTROL, ord("a")]


def test_the_completion_of_any_other_token_is_text(vocabulary):
    assert spelled(Matcher(Grammar.from_gbnf("root ::= !<think>"), vocabulary).completion()) == [b" "]


def test_naming_a_token_that_the_vocabulary_lacks_raises(vocabulary):
    with pytest.raises(GrammarError, match="no token that is spelled <nope>"):
        Matcher(Grammar.from_gbnf("root ::= <nope>"), vocabulary)


def test_a_branch_that_the_vocabulary_cannot_finish_is_never_begun():
    vocabulary = Vocabulary([b"a", b"b", b"c", b""], [3])
    assert mask(Matcher(Grammar.from_regex("abz|cb"), vocabulary)) == {2}
    with pytest.raises(GrammarError, match="can be spelled"):
        Matcher(Grammar.from_regex("abz"), vocabulary)


@pytest.mark.parametrize(
    ("text", "forced"),
    [
        # The value may be empty, and then `",` would take the last quote.
        ("", [b'{"', b"name"]),
        ('{"name": "x"', [b", ", b'"', b"age", b'":', b" "]),
        ('{"name": "x", "age": 1', []),
    ],
)
def test_forced_tokens_run_up_to_the_next_choice(vocabulary, text, forced):
    grammar = Grammar.from_json_schema(PERSON, whitespace="spaced", property_order="declared")
    assert spelled(after(grammar, vocabulary, text).forced_tokens()) == forced


def test_a_forced_token_that_a_longer_one_could_replace_is_held_back(vocabulary):
    assert spelled(Matcher(Grammar.from_regex("nameab[cd]"), vocabulary).forced_tokens()) == [b"name"]
    assert spelled(Matcher(Grammar.from_regex("nameab[de]"), vocabulary).forced_tokens()) == [b"name", b"ab"]


def test_forced_tokens_are_cut_by_the_tokenizer():
    vocabulary = make_vocabulary(encode=list)
    assert spelled(Matcher(Grammar.from_regex("name"), vocabulary).forced_tokens()) == [b"n", b"a", b"m", b"e"]


def test_the_completion_closes_whatever_is_open(vocabulary):
    matcher = after(Grammar.from_json_schema({"type": "array", "items": PERSON}), vocabulary, '[{"name": "x\\')
    assert b"".join(spelled(matcher.completion())) == b'"","age":0}]'


def test_a_completion_at_the_limit_is_written(vocabulary):
    matcher = Matcher(Grammar.from_regex("(é|xyz){2097151}!!"), vocabulary)
    assert matcher.completion() == [PIECES.index("é".encode())] * 2097151 + [ord("!")] * 2


def test_a_token_that_needs_too_much_work_is_refused_and_changes_nothing():
    vocabulary = Vocabulary([b"a", b"a" * 1024, b""], [2])
    matcher = Matcher(Grammar.from_gbnf('root ::= root root | "(" root ")" | "a" | "" | "a" root "a"'), vocabulary)
    with pytest.raises(LimitError, match="600 million steps"):
        matcher.consume(1)
    matcher.consume(0)
    assert matcher.is_accepting()


def test_a_completion_too_long_to_write_is_refused(vocabulary):
    with pytest.raises(LimitError, match="4 MB"):
        Matcher(Grammar.from_regex("x{4194305}"), vocabulary).completion()


@pytest.mark.parametrize(
    "row",
    [
        np.zeros(3, np.int32),
        np.zeros(9, np.int64),
        np.zeros(9, np.float32),
        np.zeros(18, np.int32)[::2],
        [0] * 9,
        np.zeros((2, 9), np.int32),
        memoryview(bytearray(37))[1:].cast("i"),
        None,
    ],
)
def test_a_row_of_the_wrong_kind_raises(vocabulary, row):
    with pytest.raises(OptionError, match="the row must"):
        Matcher(Grammar.from_regex("a"), vocabulary).fill_bitmask(row)


def walk(grammar, vocabulary, seed):
    rng, matcher, masks = random.Random(seed), Matcher(grammar, vocabulary), []
    while len(masks) < 60 and not matcher.is_accepting():
        masks.append(sorted(mask(matcher)))
        matcher.consume(rng.choice(masks[-1]))
    return masks, matcher.completion()


@pytest.mark.parametrize("cache_bytes", [0, 1 << 24])
def test_threads_that_share_a_vocabulary_get_the_masks_of_one_alone(vocabulary, cache_bytes):
    grammars = [Grammar.from_json_schema(PERSON), Grammar.from_regex(r"(\w+ ?){1,40}!"), Grammar.from_json_schema({})]
    shared = make_vocabulary(cache_bytes=cache_bytes)
    jobs = [(grammar, seed) for seed in range(4) for grammar in grammars]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: walk(job[0], shared, job[1]), jobs))
    assert together == [walk(grammar, vocabulary, seed) for grammar, seed in jobs]


def test_the_caches_start_afresh_when_they_are_full():
    vocabulary, sizes = make_vocabulary(cache_bytes=200_000), []
    for number in range(300):
        mask(after(Grammar.from_regex(f"{number}-[a-z]{{1,{number + 1}}}"), vocabulary, f"{number}-a"))
        sizes.append(vocabulary.cached_bytes)
    assert sizes != sorted(sizes)


def test_numpy_integers_are_tokens(vocabulary):
    matcher = Matcher(Grammar.from_regex("a"), vocabulary)
    matcher.consume(np.int64(ord("a")))
    assert matcher.allows(np.int32(END))


@pytest.mark.parametrize("value", ["a", 1.0, None, [1]])
@pytest.mark.parametrize(("method", "name"), [("consume", "token"), ("allows", "token"), ("rollback", "n")])
def test_a_token_or_a_count_of_another_type_raises(vocabulary, method, name, value):
    with pytest.raises(OptionError, match=f"{name} must be an integer, not {type(value).__name__}"):
        getattr(Matcher(Grammar.from_regex("a"), vocabulary), method)(value)


@pytest.mark.parametrize("token", [2**70, -(2**70), 2**32 + ord("a")])
def test_a_huge_integer_is_a_masked_token(vocabulary, token):
    assert not Matcher(Grammar.from_regex("a"), vocabulary).allows(token)


def test_a_matcher_names_the_argument_of_the_wrong_type(vocabulary):
    with pytest.raises(OptionError, match="grammar must be"):
        Matcher("a+", vocabulary)
    with pytest.raises(OptionError, match="vocabulary must be"):
        Matcher(Grammar.from_regex("a"), PIECES)


@pytest.mark.parametrize("added", [CONTROL, END, ord(" "), len(PIECES), -1])
def test_a_tokenizer_that_adds_a_token_cannot_force_it(added):
    vocabulary = make_vocabulary(encode=lambda text: [added, *text])
    assert spelled(Matcher(Grammar.from_regex("name"), vocabulary).forced_tokens()) == [b"name"]


def test_a_tokenizer_that_takes_only_whole_characters_can_be_used():
    vocabulary = make_vocabulary(encode=lambda text: np.array(list(text.decode().encode())))
    assert b"".join(spelled(Matcher(Grammar.from_regex("name[àá]"), vocabulary).forced_tokens())).startswith(b"name")
    assert {type(token) for token in Matcher(Grammar.from_regex("name"), vocabulary).forced_tokens()} == {int}
