"""Each field that clients send is honoured, refused by name, or known to be harmless to ignore."""

import pytest
from openai.types import completion_create_params, shared_params
from openai.types.chat import ChatCompletionStreamOptionsParam
from openai.types.chat import completion_create_params as chat_create_params
from openai.types.responses import ResponseTextConfigParam, response_create_params

from tests.integration.server.clients import CHAT, HELLO

RESPONSES, MESSAGES = "/v1/responses", "/v1/messages"
BODIES = {CHAT: {"messages": HELLO}, "/v1/completions": {"prompt": "a"}, "/completion": {"prompt": "a"}}
BODIES |= {RESPONSES: {"input": "a"}, MESSAGES: {"messages": HELLO}}
# From llama.cpp's tools/server/server-schema.cpp, and what server-common.cpp adds for a chat.
LLAMA_SERVER = """
    verbose timings_per_token stream stream_options cache_prompt return_tokens return_progress sse_ping_interval
    n_predict max_completion_tokens max_tokens n_indent n_keep n_discard n_cmpl n n_cache_reuse t_max_predict_ms
    response_fields top_k top_p min_p top_n_sigma xtc_probability xtc_threshold typical_p temperature dynatemp_range
    dynatemp_exponent repeat_last_n repeat_penalty frequency_penalty presence_penalty dry_multiplier dry_base
    dry_allowed_length dry_penalty_last_n mirostat mirostat_tau mirostat_eta adaptive_target adaptive_decay seed n_probs
    logprobs min_keep backend_sampling post_sampling_probs lora dry_sequence_breakers json_schema grammar grammar_lazy
    reasoning_format continue_final_message echo preserved_tokens grammar_triggers reasoning_control
    reasoning_budget_tokens reasoning_budget_start_tag reasoning_budget_end_tags reasoning_budget_end_tag
    reasoning_budget_message logit_bias ignore_eos stop samplers id_slot
"""
LLAMA_SERVER_CHAT = "add_generation_prompt chat_template_kwargs thinking_budget_tokens"
FIELDS = [
    (CHAT, "", chat_create_params.CompletionCreateParamsStreaming.__annotations__),
    (CHAT, "stream_options.", ChatCompletionStreamOptionsParam.__annotations__),
    (CHAT, "", f"{LLAMA_SERVER} {LLAMA_SERVER_CHAT}".split()),
    ("/v1/completions", "", completion_create_params.CompletionCreateParamsStreaming.__annotations__),
    ("/completion", "", LLAMA_SERVER.split()),
    (RESPONSES, "", response_create_params.ResponseCreateParamsStreaming.__annotations__),
    (RESPONSES, "stream_options.", response_create_params.StreamOptions.__annotations__),
    (RESPONSES, "reasoning.", shared_params.Reasoning.__annotations__),
    (RESPONSES, "text.", ResponseTextConfigParam.__annotations__),
]
HARMLESS = {
    "accounts and storage": "model user safety_identifier service_tier store storage_routing access_programs",
    "speed": "prediction prompt_cache_key prompt_cache_options prompt_cache_retention n_cache_reuse backend_sampling",
    "reports": "verbose timings_per_token return_progress sse_ping_interval stream_options.include_obfuscation",
    "hints of style": "verbosity reasoning.summary reasoning.generate_summary",
    "details of what is refused": "background_options image dynatemp_exponent adaptive_decay grammar_triggers",
    "details of what never happens": "n_keep n_discard reasoning_control",
}
HARMLESS_IN_A_CHAT = {"metadata", "return_tokens", "response_fields"}


@pytest.mark.parametrize(("route", "prefix", "names"), FIELDS)
def test_only_a_harmless_field_may_hold_nonsense(http, script, route, prefix, names):
    """A field that is honoured or refused is read, and so its nonsense is named in an error."""
    script.wants("b")
    harmless = {*" ".join(HARMLESS.values()).split(), *(HARMLESS_IN_A_CHAT if route == CHAT else ())}
    unread = set()
    for name in names:
        field = {name: [[[None]]]}
        reply = http.post(route, **BODIES[route] | ({prefix[:-1]: field} if prefix else field))
        if reply.status == 200:
            unread.add(prefix + name)
        else:
            assert (reply.status, reply.error["param"].partition("[")[0]) == (400, prefix + name)
    assert unread == harmless & {prefix + name for name in names}


@pytest.mark.parametrize(
    ("route", "name", "value"),
    [
        *((route, "reasoning_format", form) for route in (RESPONSES, MESSAGES) for form in ("none", "deepseek-legacy")),
        *((route, "reasoning", {"effort": "high"}) for route in (CHAT, MESSAGES)),
        *((route, "thinking", {"type": "enabled"}) for route in (CHAT, RESPONSES)),
        *((route, "logprobs", True) for route in (RESPONSES, MESSAGES)),
        (MESSAGES, "top_logprobs", 2),
        ("/completion", "enable_thinking", True),
    ],
)
def test_a_field_that_a_route_cannot_honour_is_refused_by_name(http, route, name, value):
    reply = http.post(route, **BODIES[route] | {name: value})
    assert (reply.status, reply.error["param"]) == (400, name)
