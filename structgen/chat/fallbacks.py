"""Chat templates for model files that have none."""

from __future__ import annotations

from collections.abc import Collection


def _template(start: str, roles: str, body: str, end: str) -> str:
    """Each turn is `start`, the role, `body`, the content and `end`. `roles` is the Jinja that spells `role`."""
    header = f"{{{{ {start!r} + {roles} + {body!r} }}}}"
    return (
        f"{{% for message in messages %}}{{% set role = message.role %}}{header}{{{{ message.content + {end!r} }}}}"
        f"{{% endfor %}}{{% if add_generation_prompt %}}{{% set role = 'assistant' %}}{header}{{% endif %}}"
    )


_COHERE_ROLES = "{'system': '<|SYSTEM_TOKEN|>', 'user': '<|USER_TOKEN|>', 'assistant': '<|CHATBOT_TOKEN|>'}[role]"

# Each with the marker that shows a vocabulary to be made for it. A Llama 3 that has gained ChatML's was tuned on that.
_FALLBACKS = {
    "chatml": ("<|im_start|>", _template("<|im_start|>", "role", "\n", "<|im_end|>\n")),
    "llama3": (
        "<|start_header_id|>",
        "{{ bos_token }}" + _template("<|start_header_id|>", "role", "<|end_header_id|>\n\n", "<|eot_id|>"),
    ),
    "command-r": (
        "<|START_OF_TURN_TOKEN|>",
        "{{ bos_token }}" + _template("<|START_OF_TURN_TOKEN|>", _COHERE_ROLES, "", "<|END_OF_TURN_TOKEN|>"),
    ),
}
NAMES = tuple(_FALLBACKS)


def source_of(template: str | None, markers: Collection[str]) -> str | None:
    """The Jinja source of `template`, which may be a fallback's name. With none, that of the fallback for `markers`."""
    if template is None:
        return next((source for marker, source in _FALLBACKS.values() if marker in markers), None)
    return _FALLBACKS[template][1] if template in _FALLBACKS else template
