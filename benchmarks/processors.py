"""Logits processors inside transformers' `generate`: their time beside the peers', and whether outputs are valid.

    python -m benchmarks.processors time MASKBENCH [--schemas 8] [--batches 1 32]
    python -m benchmarks.processors valid MASKBENCH [--schemas 100] [--modes sampling beams assisted]

MASKBENCH is as for benchmarks.masks. `time` needs llguidance and xgrammar, at the versions in peers.txt. Only the time
inside a processor's calls counts, so work that an engine does when it compiles a schema is left out.
"""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path

import jsonschema
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.masks import read_cases
from structgen.errors import GrammarError, IncompleteOutputError, InvalidOutputError
from structgen.integrations.transformers import LogitsProcessor

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def structgen_maker(tokenizer):
    return lambda schema: LogitsProcessor(schema, tokenizer)


def xgrammar_maker(tokenizer):
    import xgrammar
    from xgrammar.contrib.hf import LogitsProcessor

    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer))
    return lambda schema: LogitsProcessor(compiler.compile_json_schema(json.dumps(schema), max_whitespace_cnt=4))


def llguidance_maker(tokenizer):
    """llguidance has no processor of its own, so this is the least that one could do with its calls for torch."""
    import llguidance.hf
    import llguidance.torch

    vocabulary = llguidance.hf.from_tokenizer(tokenizer)

    def make(schema):
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, {"whitespace_pattern": r"[ \n]{0,4}"})
        first, rows, bitmask = llguidance.LLMatcher(vocabulary, grammar, log_level=0), [], None
        if first.is_error():
            raise ValueError(first.get_error())

        def process(input_ids, scores):
            nonlocal bitmask
            for matcher, token in zip(rows, input_ids[:, -1].tolist(), strict=False):
                if not matcher.is_stopped():
                    matcher.consume_token(token)
            if not rows:
                rows.extend(first.deep_copy() for _ in scores)
                bitmask = llguidance.torch.allocate_token_bitmask(len(scores), vocabulary.vocab_size)
            for index, matcher in enumerate(rows):
                llguidance.torch.fill_next_token_bitmask(matcher, bitmask, index)
            llguidance.torch.apply_token_bitmask_inplace(scores, bitmask)
            return scores

        return process

    return make


MAKERS = {"structgen": structgen_maker, "llguidance": llguidance_maker, "XGrammar": xgrammar_maker}


def prompt_for(tokenizer):
    messages = [{"role": "user", "content": "Write a short example record in JSON."}]
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt", return_dict=True)


def call_times(model, prompt, processor, batch, tokens):
    seconds = []

    def timed(input_ids, scores):
        began = time.perf_counter()
        scores = processor(input_ids, scores)
        seconds.append(time.perf_counter() - began)
        return scores

    torch.manual_seed(0)
    model.generate(
        **prompt, logits_processor=[timed], do_sample=True, num_return_sequences=batch, max_new_tokens=tokens
    )
    return seconds


def compare_times(model, tokenizer, cases, flags):
    makers, prompt = {name: maker(tokenizer) for name, maker in MAKERS.items()}, prompt_for(tokenizer)
    for batch in flags.batches:
        for make in makers.values():  # torch compiles llguidance's kernel at its first call.
            call_times(model, prompt, make({"type": "array", "items": {"type": "integer"}, "minItems": 3}), batch, 4)
        seconds, done = {name: [] for name in makers}, 0
        while done < flags.schemas:
            schema = next(cases)["schema"]  # No schema comes twice, so each engine meets it cold.
            try:
                processors = {name: make(schema) for name, make in makers.items()}
            except (GrammarError, RuntimeError, ValueError):
                continue
            for name, processor in processors.items():
                seconds[name] += call_times(model, prompt, processor, batch, flags.tokens)
            done += 1
        times = {name: torch.tensor(found) * 1e6 for name, found in seconds.items()}
        for name, found in times.items():
            for summary in torch.mean, torch.median:
                figure, ours = summary(found), summary(times["structgen"])
                label = f"batch {batch:2} {name:10} {summary.__name__:6} of {len(found)} calls"
                print(f"{label} {figure:6.0f} µs. structgen takes {ours / figure:.2f} of that", flush=True)


def outcome_of(processor, tokenizer, schema, tokens):
    """jsonschema judges the text that the tokenizer decodes, so a fault in `parse` could not hide an invalid one."""
    if tokenizer.eos_token_id not in tokens:
        return "unfinished"
    text = tokenizer.decode(tokens, skip_special_tokens=True)
    validator = jsonschema.validators.validator_for(schema)(schema)
    try:
        if validator.is_valid(json.loads(text)) and processor.parse(tokens) == json.loads(text):
            return "closed" if processor.was_closed(tokens) else "valid"
    except (ValueError, IncompleteOutputError, InvalidOutputError) as error:
        print(error)
    print(f"INVALID: {text!r} for {json.dumps(schema)[:300]}")
    return "INVALID"


def check_validity(model, tokenizer, cases, flags):
    # An assistant with few of the layers is often wrong, so many drafts are taken back.
    assistant = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32, num_hidden_layers=4)
    modes = {
        "sampling": {"do_sample": True, "num_return_sequences": 4},
        "beams": {"num_beams": 4, "num_return_sequences": 4},
        "assisted": {"assistant_model": assistant, "do_sample": True},
    }
    prompt, counts, done = prompt_for(tokenizer), {mode: Counter() for mode in flags.modes}, 0
    while done < flags.skip + flags.schemas:
        schema = next(cases)["schema"]
        try:
            # Every other schema has its outputs closed in time, and the rest run into `max_new_tokens`.
            processor = LogitsProcessor(schema, tokenizer, strict=True, max_tokens=flags.tokens if done % 2 else None)
        except (GrammarError, ValueError):
            continue
        done += 1
        for mode in flags.modes if done > flags.skip else ():
            torch.manual_seed(done)
            rows = model.generate(**prompt, logits_processor=[processor], max_new_tokens=flags.tokens, **modes[mode])
            replies = rows[:, prompt.input_ids.shape[1] :].tolist()
            counts[mode].update(outcome_of(processor, tokenizer, schema, reply) for reply in replies)
    for mode, count in counts.items():
        print(f"{mode:10} {flags.schemas} schemas: {dict(count)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["time", "valid"])
    parser.add_argument("maskbench", type=Path)
    parser.add_argument("--schemas", type=int, default=8)
    parser.add_argument("--skip", type=int, default=0, help="schemas that `valid` passes over")
    parser.add_argument("--tokens", type=int, default=48)
    parser.add_argument("--seed", type=int, default=0, help="chooses the schemas")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--modes", nargs="+", default=["sampling", "beams", "assisted"])
    flags = parser.parse_args()
    cases = read_cases(flags.maskbench)
    random.Random(flags.seed).shuffle(cases)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    run = compare_times if flags.what == "time" else check_validity
    run(model, AutoTokenizer.from_pretrained(MODEL), iter(cases), flags)


if __name__ == "__main__":
    main()
