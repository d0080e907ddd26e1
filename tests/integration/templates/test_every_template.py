"""Every chat template that llama.cpp ships, through the conversations that clients send, beside transformers."""

import re

import jinja2
import pytest
import tokenizers
from transformers import PreTrainedTokenizerFast

from structgen.chat.calls import markup
from structgen.errors import PromptError
from structgen.testing import ScriptedModel
from structgen.tools import Tool

# They speak, sing or translate, and want inputs of their own. FireFunction wants its tools as a text.
NOT_FOR_CHAT = {
    "MiniMaxAI-MiniMax-Music3-tts",
    "Zyphra-ZONOS3-Mini-tts",
    "fireworks-ai-llama-3-firefunction-v2",
    "google-translategemma-4b-it",
    "hexgrad-Kokoro-82M-tts",
    "n4ze3m-tiny-voca-tts",
}
# Its format is gpt-oss's, which has one call to a turn.
ONE_CALL_AT_A_TIME = {("llm-jp-llm-jp-4.1-8b-thinking", "two calls")}
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string", "description": "A city."}}}
TOOLS = [
    {"type": "function", "function": {"name": "tides", "description": "Gives the tides.", "parameters": PARAMETERS}}
]
IDS = {"Dover": "5feceb66f", "Cork": "6b86b273f"}  # The ids that a first and a second call get in any prompt.


def says(role, text, **more):
    return {"role": role, "content": text, **more}


def calls(text, *cities, **more):
    made = [
        {"id": IDS[to], "type": "function", "function": {"name": "tides", "arguments": {"city": to}}} for to in cities
    ]
    results = [says("tool", f"High water at {len(to)}.", name="tides", tool_call_id=IDS[to]) for to in cities]
    return [says("assistant", text, tool_calls=made, **more), *results]


BRIEF, FRENCH = says("system", "Be brief."), says("system", "Use French.")
ASK, AGAIN, THANKS = says("user", "When is the tide?"), says("user", "Are you sure?"), says("user", "Thank you.")
NOON, SURE = says("assistant", "At noon."), says("assistant", "Quite sure.")
THOUGHT = "The moon is full."

CONVERSATIONS = {
    "a question": [ASK],
    "a system message": [BRIEF, ASK],
    "two system messages": [BRIEF, FRENCH, ASK],
    "a developer message": [BRIEF, FRENCH | {"role": "developer"}, ASK],
    "a later system message": [BRIEF, ASK, NOON, FRENCH, AGAIN],
    "a last system message": [ASK, FRENCH],
    "several turns": [BRIEF, ASK, NOON, AGAIN, SURE, THANKS],
    "two turns in a row": [ASK, AGAIN, NOON, SURE, THANKS],
    "a thought beside an answer": [ASK, NOON | {"reasoning_content": THOUGHT}, AGAIN],
    "a thought within an answer": [ASK, says("assistant", f"<think>\n{THOUGHT}\n</think>\n\nAt noon."), AGAIN],
    "tools on offer": [BRIEF, FRENCH, ASK],
    "a call": [BRIEF, ASK, *calls("", "Dover")],
    "two calls": [ASK, *calls("", "Dover", "Cork")],
    "a thought and a call": [ASK, *calls("", "Dover", reasoning_content=THOUGHT)],
    "a text and a call": [BRIEF, ASK, *calls("Let me look.", "Dover", reasoning_content=THOUGHT)],
    "an answer after a call": [BRIEF, ASK, *calls("Let me look.", "Dover"), NOON, FRENCH, AGAIN],
    "a system message after a call": [ASK, *calls("", "Dover"), FRENCH],
    "a user after a call": [ASK, *calls("", "Dover"), AGAIN],
}


def texts_of(messages):
    """All that must reach a prompt, in order. Whether an earlier thought does is the template's choice."""
    for message in messages:
        yield from filter(None, [message["content"].rpartition("</think>\n\n")[2]])
        yield from (call["function"]["arguments"]["city"] for call in message.get("tool_calls", ()))


def holds_in_order(prompt, texts):
    return re.search(".*".join(map(re.escape, texts)), prompt, re.DOTALL)


@pytest.fixture(scope="module")
def by_transformers():
    empty = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=empty, eos_token="<|im_end|>", bos_token="")

    def render(source, messages, **variables):
        try:
            return tokenizer.apply_chat_template(
                messages, chat_template=source, tokenize=False, add_generation_prompt=True, **variables
            )
        except (jinja2.TemplateError, TypeError):
            return ""

    return render


def without_time(prompt):
    return re.sub(r"\d\d:\d\d(:\d\d)?", "", prompt)


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_no_text_is_lost_and_transformers_makes_the_same_prompt(prompters, by_transformers, name):
    messages, tools = CONVERSATIONS[name], TOOLS if "call" in name or "tools" in name else None
    texts = list(texts_of(messages))
    wanted = texts + (["Gives the tides."] if tools else [])
    # Templates have three names for a thought, and one for a system message.
    given = [
        turn | dict.fromkeys(("reasoning", "thinking"), THOUGHT) if "reasoning_content" in turn else turn
        for turn in (FRENCH if message["role"] == "developer" else message for message in messages)
    ]
    refused, lost, different, compared = set(), {}, {}, 0
    for template, prompter in prompters.items():
        try:
            ours = prompter(messages, tools=tools)
        except PromptError:
            refused.add(template)
            continue
        theirs = by_transformers(prompter.source, given, tools=tools)
        if missing := [text for text in wanted if text not in ours]:
            lost[template] = missing
        # Where transformers loses or reorders a text, we must differ. So too if the template's calls have no grammar.
        is_whole = holds_in_order(theirs, texts) and all(it in theirs for it in [*wanted, THOUGHT] if it in ours)
        if is_whole and (prompter.has_own_calls or not tools) and (template, name) not in ONE_CALL_AT_A_TIME:
            compared += 1
            # Command R7B's prompt ends with an empty thought. Its answer then starts with a token that masks leave out.
            if without_time(ours).removesuffix("<|START_RESPONSE|>") != without_time(theirs):
                different[template] = ours, theirs
    assert (refused, lost, different) == (NOT_FOR_CHAT, {}, {})
    assert compared >= (15 if tools else 45)


def test_the_calls_that_a_template_writes_are_allowed_by_the_masks_and_read_back(templates, prompters):
    arguments = {"city": 'St "É"\nby the sea', "days": 2, "ports": ["Ely"], "exact": True}
    types = {"city": "string", "days": "integer", "ports": "array", "exact": "boolean"}
    tool = Tool("tides", "Gives the tides.", {"properties": {key: {"type": kind} for key, kind in types.items()}})
    turn = calls("", "Dover")
    turn[0]["tool_calls"][0]["function"]["arguments"] = arguments
    read = {}
    for name, prompter in prompters.items():
        if prompter.has_own_calls:
            written = prompter([ASK, *turn], tools=[tool]).rpartition(ASK["content"])[2]
            form = prompter.call_format
            start = re.search(markup.pattern(form.opener), written).start()
            with ScriptedModel([written[start:]], chat_template=templates[name], strict=False) as model:
                result = model.generate(
                    [ASK], tools=[tool], tool_choice="required", parallel_tool_calls=False, think=False
                )
            read[name] = [(call.name, call.arguments) for call in result.tool_calls]
    assert read == {name: [("tides", arguments)] for name in read}
    assert len(read) >= 40
