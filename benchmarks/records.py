"""Texts to extract from, for the end-to-end benchmarks: made-up orders, or a file of one's own."""

from __future__ import annotations

import json
import lzma
import random
from pathlib import Path
from typing import Any

FIELDS = {
    "customer_name": ["Ada Lovelace", "Alan Turing", "Grace Hopper", "Emmy Noether", "Niels Bohr"],
    "product": ["oak bookshelf", "desk lamp", "espresso machine", "wool blanket", "garden hose"],
    "delivery_city": ["Lisbon", "Oslo", "San Diego", "Nairobi", "Kyoto"],
    "delivery_day": ["Monday", "next Friday", "the third of May", "tomorrow"],
    "payment_method": ["card", "bank transfer", "gift voucher"],
}
TEXTS = [
    "{customer_name} here. Please send one {product} to {delivery_city} by {delivery_day}.",
    "I paid for the {product} by {payment_method}. It should go to {customer_name} in {delivery_city}.",
    "Could the {product} arrive {delivery_day}? Regards, {customer_name}",
]
SCHEMA = {
    "type": "object",
    "properties": {name: {"type": ["string", "null"]} for name in FIELDS},
    "required": list(FIELDS),
    "additionalProperties": False,
}


def orders(count: int) -> list[dict[str, Any]]:
    chance, records = random.Random(0), []
    for _ in range(count):
        text, values = chance.choice(TEXTS), {name: chance.choice(choices) for name, choices in FIELDS.items()}
        expected = {name: value if f"{{{name}}}" in text else None for name, value in values.items()}
        records.append({"text": text.format(**values), "schema": SCHEMA, "expected": expected})
    return records


def read(path: Path) -> list[dict[str, Any]]:
    """JSON Lines, perhaps compressed with xz, each with a `text` and a `schema`."""
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def messages(record: dict[str, Any]) -> list[dict[str, str]]:
    task = "Fill in the fields from the user's text, with null for any that it lacks. Answer with JSON in this schema:"
    return [
        {"role": "system", "content": f"{task}\n{json.dumps(record['schema'])}"},
        {"role": "user", "content": record["text"]},
    ]
