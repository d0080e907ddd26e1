"""The processor, called as transformers' loops call it, on a vocabulary of single bytes."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from pydantic import BaseModel

from structgen import Grammar, Matcher, Vocabulary
from structgen.errors import BudgetError, GrammarError, IncompleteOutputError, OptionError, ProcessorError
from structgen.integrations.transformers import LogitsProcessor

END, OTHER_END, PAD = 256, 257, 258
PIECES = [*(bytes([byte]) for byte in range(256)), b"", b"", b""]
VOCABULARY = Vocabulary(PIECES, [END], special={"<|pad|>": PAD})
WIDTH = 320  # Wider than the vocabulary.
ABC = re.compile("a(bc|de)f?")


class Tagged(BaseModel):
    tags: list[str]
    count: int


def allowed(processor, *sequences):
    scores = processor(torch.tensor([list(it) for it in sequences]), torch.zeros(len(sequences), WIDTH))
    return [set(row.isfinite().nonzero().flatten().tolist()) for row in scores]


def sampled(processor, prompt, seed, limit=200):
    generator, tokens = torch.Generator().manual_seed(seed), list(prompt)
    while len(tokens) - len(prompt) < limit and tokens[-1] != END:
        scores = processor(torch.tensor([tokens]), torch.randn(1, WIDTH, generator=generator))
        tokens.append(int(torch.multinomial(scores.softmax(-1), 1, generator=generator)))
    return tokens[len(prompt) :]


@pytest.mark.parametrize("seed", range(5))
def test_each_row_has_the_mask_of_its_tokens_however_rows_are_reordered_and_cut(seed):
    rng, grammar = random.Random(seed), Grammar.from_type(Tagged, property_order="declared")
    processor, outputs = LogitsProcessor(grammar, VOCABULARY), [[]] * 3
    for _ in range(40):
        masks = allowed(processor, *([*b"Q:", *output] for output in outputs))
        for output, mask in zip(outputs, masks, strict=True):
            matcher = Matcher(grammar, VOCABULARY)
            for token in output:
                matcher.consume(token)
            assert mask == set(filter(matcher.allows, range(WIDTH)))
        if outputs[0] and rng.random() < 0.2:
            length = rng.randrange(max(0, len(outputs[0]) - 4), len(outputs[0]))
            outputs = [output[:length] for output in outputs]
        else:
            parents = rng.choices(range(len(outputs)), k=rng.randint(1, 4))
            outputs = [[*outputs[parent], rng.choice(sorted(masks[parent]))] for parent in parents]


@pytest.mark.parametrize("prompt", [b"Q:", b"Q", b"R:", b"Q: ", b"Q:a!", b"Q:abc more", [*b"Q:abc", END, 10]])
def test_a_new_prompt_starts_a_new_output(prompt):
    processor = LogitsProcessor(ABC, VOCABULARY)
    for sequence in b"Q:", b"Q:a", b"Q:ab", b"Q:abc":
        allowed(processor, sequence)
    assert allowed(processor, prompt) == [set(b"a")]
    assert allowed(processor, [*prompt, *b"a"]) == [set(b"bd")]


def test_a_prompt_that_continues_the_last_output_needs_a_reset():
    processor = LogitsProcessor(ABC, VOCABULARY)
    assert [allowed(processor, it) for it in (b"Q:", b"Q:a")] == [[set(b"a")], [set(b"bd")]]
    processor.reset()
    assert allowed(processor, b"Q:ab") == [set(b"a")]


def test_a_draft_that_left_the_grammar_is_taken_back():
    processor = LogitsProcessor(ABC, VOCABULARY)
    for sequence in b"Q:", b"Q:a", b"Q:ax", b"Q:axa", b"Q:axay":
        allowed(processor, sequence)
    assert allowed(processor, b"Q:ad") == [set(b"e")]


def test_a_finished_row_may_be_padded_with_any_token():
    processor, first, second = LogitsProcessor(re.compile("a+"), VOCABULARY), [*b"Qa", END, PAD, PAD], b"Qaaaa"
    masks = [allowed(processor, first[:length], second[:length]) for length in range(1, 6)]
    assert masks[-1] == [{END}, {97, END}]


def test_an_end_token_at_which_generate_does_not_stop_is_followed_by_the_other():
    processor = LogitsProcessor(re.compile(""), Vocabulary(PIECES, [END, OTHER_END]))
    assert [allowed(processor, it) for it in ([0], [0, OTHER_END])] == [[{END, OTHER_END}], [{END}]]


def test_a_token_that_another_processor_banned_is_drawn_only_if_there_is_no_other():
    scores = torch.zeros(2, WIDTH)
    scores[:, ord("a")] = scores[1, ord("b")] = -torch.inf
    before = scores.clone()
    masked = LogitsProcessor(re.compile("a|b"), VOCABULARY)(torch.zeros(2, 1, dtype=torch.long), scores)
    assert masked.softmax(-1)[:, [97, 98]].tolist() == [[0, 1], [0.5, 0.5]]
    assert torch.equal(scores, before)


def test_scores_are_overwritten_only_for_a_caller_that_keeps_none():
    processor = LogitsProcessor(re.compile("a+"), VOCABULARY)

    def is_overwritten(step, kept):
        kept.append(scores := torch.zeros(1, WIDTH))
        return processor(torch.tensor([[0] + [97] * step]), scores) is scores

    assert [is_overwritten(step, []) for step in range(4)] == [False, False, True, True]
    kept = []
    assert [is_overwritten(step, kept) for step in range(4)] == [False] * 4


def test_a_constraint_that_the_tokens_cannot_spell_is_refused_at_once():
    with pytest.raises(GrammarError, match="can be spelled"):
        LogitsProcessor(ABC, Vocabulary([b"a", b""], [1]))


def test_threads_may_share_a_processor():
    processor = LogitsProcessor(re.compile("[a-z]{20}!"), VOCABULARY)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda seed: sampled(processor, [seed], seed), range(8)))
    assert [len(processor.parse(reply)) for reply in replies] == [21] * 8


@pytest.mark.parametrize("limit", [22, 25, 40])
@pytest.mark.parametrize("seed", range(6))
def test_an_output_is_closed_within_the_budget(limit, seed):
    processor = LogitsProcessor(Tagged, VOCABULARY, max_tokens=limit, whitespace="compact")
    reply = sampled(processor, b"Q:", seed, limit)
    assert (reply[-1], type(processor.parse(reply))) == (END, Tagged)


def test_only_an_output_that_the_budget_ended_was_closed():
    processor = LogitsProcessor(re.compile("[a-z]{2,}|1"), VOCABULARY, max_tokens=4)
    reply = sampled(processor, b"Q:", 1)
    assert (len(processor.parse(reply)), processor.was_closed(reply), processor.was_closed("1")) == (3, True, False)


def test_a_budget_below_the_shortest_output_is_refused():
    with pytest.raises(BudgetError, match="max_tokens is 3, but the shortest valid output takes 4"):
        LogitsProcessor(ABC, VOCABULARY, max_tokens=3)


@pytest.mark.parametrize("reply", ["abc", [*b"abc", END, PAD], torch.tensor([*b"abc", END]), iter([*b"abc", END])])
def test_a_reply_is_a_text_or_tokens(reply):
    assert LogitsProcessor(ABC, VOCABULARY).parse(reply) == "abc"


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ("ab", IncompleteOutputError),
        ([*b"ab", END], IncompleteOutputError),
        ([*b"abc"], IncompleteOutputError),  # It could have gone on.
        ([*b"abc", PAD], IncompleteOutputError),
        ("Q:abc", ProcessorError),
        ([*b"Q:abc", END], ProcessorError),
        (torch.tensor([[*b"abc"]]), OptionError),
        (None, OptionError),
    ],
)
def test_a_reply_that_is_cut_or_is_not_the_processors_raises(reply, error):
    with pytest.raises(error):
        LogitsProcessor(ABC, VOCABULARY).parse(reply)


def test_a_control_token_that_the_grammar_names_is_spelled():
    processor = LogitsProcessor(Grammar.from_gbnf('root ::= "a" <|pad|>'), VOCABULARY)
    assert processor.parse(sampled(processor, b"Q:", 0)) == "a<|pad|>"


@pytest.mark.parametrize(
    ("arguments", "message"), [((VOCABULARY, int), "the output comes first"), ((int, "gpt2"), "tokenizer must be")]
)
def test_arguments_in_the_wrong_place_are_named(arguments, message):
    with pytest.raises(OptionError, match=message):
        LogitsProcessor(*arguments)
