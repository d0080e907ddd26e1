import pytest

from structgen.chat import reasoning
from structgen.chat.messages import as_messages, with_instructions
from structgen.errors import PromptError


def test_messages_take_one_shape():
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    assert as_messages([{"role": "developer", "content": parts}, {"role": "assistant", "name": "x"}]) == [
        {"role": "system", "content": "a\nb"},
        {"role": "assistant", "name": "x", "content": ""},
    ]


def test_instructions_join_the_users_own_system_message():
    messages = [{"role": "system", "content": "Be brief."}]
    assert with_instructions(messages, "Use JSON.") == [{"role": "system", "content": "Be brief.\n\nUse JSON."}]
    assert messages[0]["content"] == "Be brief."


@pytest.mark.parametrize(
    ("prompt", "reason"),
    [
        (None, "not NoneType"),
        (b"Hi", "not bytes"),
        ({"role": "user", "content": "Hi"}, "not dict"),
        ([], "empty"),
        (["Hi"], r"messages\[0\] must be a dict"),
        ([{"role": "user", "content": ""}, {"content": "Hi"}], r"messages\[1\] has the role None"),
        ([{"role": "user|>", "content": "Hi"}], "has the role"),
        ([{"role": "user"}], "no content"),
        ([{"role": "user", "content": 5}], "not int"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], r"content\[0\] is not a text part"),
        ("caf\udce9", "surrogate U.DCE9 at character 3"),
    ],
)
def test_a_malformed_prompt_says_where(prompt, reason):
    with pytest.raises(PromptError, match=reason):
        as_messages(prompt)


@pytest.mark.parametrize(
    ("template", "closer"),
    [
        ("{{ '<think>\\n' }}", "</think>"),
        ("{{ content.split('</think>')[-1] }}", "</think>"),
        ("[THINK]{{ thought }}[/THINK]", "[/THINK]"),
        ("<|channel|>analysis<|message|>{{ thought }}<|end|>", "<|end|>"),
        ("<|user|>{{ content }}<|end|>", None),
    ],
)
def test_a_template_shows_its_reasoning_block(template, closer):
    assert getattr(reasoning.named_format(template), "closer", None) == closer
