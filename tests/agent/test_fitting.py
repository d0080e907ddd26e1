import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.agent.fitting import fitted
from structgen.errors import PromptError

N_CTX = 4000


def count(messages):
    """A token for each character."""
    if (tokens := sum(len(message["content"]) for message in messages)) >= N_CTX:
        raise PromptError("no room")
    return tokens


def conversation(question, *results):
    return [{"role": "user", "content": "q" * question}, *({"role": "tool", "content": "r" * n} for n in results)]


def fit(question, *results, max_tokens=None):
    return fitted(conversation(question, *results), count, N_CTX, max_tokens)


def test_results_that_leave_room_to_reply_are_whole():
    assert fit(100, 2900) == conversation(100, 2900)
    assert fit(100, 3800, max_tokens=100) == conversation(100, 3800)


def test_only_the_longest_results_are_cut_and_each_says_so():
    _, short, long = fit(100, 500, 1_000_000)
    kept, notice = long["content"].split("\n")
    assert short["content"] == "r" * 500
    assert notice == f"[Cut to fit the context: this is the first {len(kept):,} of 1,000,000 characters.]"


def test_a_cut_stays_the_same_while_there_is_room():
    assert len({fit(100, 50_000, more)[1]["content"] for more in range(0, 400, 10)}) <= 2


def test_a_prompt_that_is_too_long_by_itself_is_refused():
    with pytest.raises(PromptError):
        fit(N_CTX, 500)


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 3400), st.lists(st.integers(0, 9000), max_size=6), st.none() | st.integers(1, 9000))
def test_a_cut_leaves_room_and_wastes_little(question, results, max_tokens):
    messages = fit(question, *results, max_tokens=max_tokens)
    rest = N_CTX - question - 80 * len(results)
    reserve = min(max_tokens or 1000, rest // 2)
    assert messages[0]["content"] == "q" * question
    assert N_CTX - count(messages) >= reserve
    if messages != conversation(question, *results):
        assert count(messages) - question >= 0.75 * rest / 2 - 16 * len(results)
