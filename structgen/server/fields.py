"""A field of another server that would change the answer gets status 400, since to ignore it would mislead.

So do images, audio, built-in tools, stored prompts and threads, and an unknown key inside `response_format` or `text`.
Any other unknown field is ignored, such as `model`, `user`, `store`, `prediction` or `cache_control`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from structgen.server.failures import unsupported

# Beside each are the values that ask for nothing. A route that declares one of them supports it.
UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["dynatemp_range", "n_indent", "min_tokens"], (0,)),
    **dict.fromkeys(["top_n_sigma", "adaptive_target", "t_max_predict_ms"], (-1, 0)),
    **dict.fromkeys(["min_keep", "best_of"], (0, 1)),
    **dict.fromkeys(["grammar_lazy", "post_sampling_probs", "background", "echo"], (False,)),
    **dict.fromkeys(["lora", "functions", "stop_token_ids", "tools", "preserved_tokens"], ([],)),
    **dict.fromkeys(["context_management", "reasoning_budget_end_tags"], ([],)),
    **dict.fromkeys(["reasoning_budget_message", "reasoning_budget_start_tag", "reasoning_budget_end_tag"], ("",)),
    **dict.fromkeys(["suffix", "chat_template", "previous_response_id", "conversation"], ("",)),
    **dict.fromkeys(["guided_json", "guided_regex", "guided_choice", "guided_grammar", "structured_outputs"], ()),
    **dict.fromkeys(["ebnf", "tool_format", "format", "text", "audio", "web_search_options", "moderation"], ()),
    **dict.fromkeys(["function_call", "tool_choice"], ("auto", "none")),
    **dict.fromkeys(["reasoning", "thinking"], ({},)),
    **dict.fromkeys(["enable_thinking", "logprobs"], (False,)),
    "logit_bias_type": ("input_ids",),
    "modalities": (["text"],),
    # These are ours, but belong to Python, to the command line or to another route.
    **dict.fromkeys(["raw", "heal", "think", "describe", "verbatim", "continue_final_message"], (False,)),
    **dict.fromkeys(["stop_regex", "stop_token"], ([],)),
    **dict.fromkeys(["start", "max_tool_calls"], ()),
    "add_generation_prompt": (True,),
    "truncation": ("disabled",),
}
# Messages also refuses these, which need Anthropic's own services, or have no place in its reply.
UNSUPPORTED_IN_MESSAGES: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["container", "compaction"], ()),
    **dict.fromkeys(["top_logprobs", "n_probs"], (0,)),
    "mcp_servers": ([],),
    "resumption": ({"type": "disabled"},),
}


def refuse_unsupported(undeclared: Mapping[str, Any], table: Mapping[str, tuple[Any, ...]]) -> None:
    """Any other of a request's undeclared fields is ignored."""
    for name, value in undeclared.items():
        if name in table and value not in table[name]:
            raise unsupported(name)
