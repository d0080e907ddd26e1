"""Mask engines behind one interface: `compile` once a schema, `start` once a text, then `fill` and `consume`."""

import ctypes
import json
import os
import time

import llama_cpp
import numpy as np


class Engine:
    """`load_seconds` is the time from a GGUF file to a vocabulary that is ready for masks."""

    def __init__(self, path):
        began = time.perf_counter()
        self.load(path)
        self.load_seconds = time.perf_counter() - began
        self.mask = np.zeros((1, (self.size + 31) // 32), dtype=np.int32)
        self.row = self.mask[0]

    def load(self, path):
        self.llama = llama_cpp.Llama(path, vocab_only=True, verbose=False)
        self.vocab = llama_cpp.llama_model_get_vocab(self.llama.model)
        self.size, self.end = self.llama.n_vocab(), self.llama.token_eos()

    def pieces(self):
        buffer = ctypes.create_string_buffer(1024)
        sizes = (llama_cpp.llama_token_to_piece(self.vocab, t, buffer, 1024, 0, False) for t in range(self.size))
        return [buffer[:size] for size in sizes]

    def allows(self, token):
        return bool(int(self.row[token >> 5]) >> (token & 31) & 1)

    def may_end(self):
        self.fill()
        return self.allows(self.end)


class Structgen(Engine):
    def load(self, path):
        self.vocabulary = self.structgen.Vocabulary.from_gguf(path)
        self.size, self.end = len(self.vocabulary), min(self.vocabulary.end_tokens)

    def __init__(self, path):
        import structgen.masks

        self.structgen = structgen
        super().__init__(path)

    def compile(self, schema):
        options = {"whitespace": "any", "additional_properties": True, "max_digits": None}
        self.grammar = self.structgen.Grammar.from_json_schema(schema, **options)

    def start(self):
        self.matcher = self.structgen.Matcher(self.grammar, self.vocabulary)

    def fill(self):
        self.matcher.fill_bitmask(self.row)

    def consume(self, token):
        self.matcher.consume(token)


class LLGuidance(Engine):
    def __init__(self, path):
        import llguidance.llamacpp

        self.llguidance = llguidance
        super().__init__(path)
        self.address, self.nbytes = self.row.ctypes.data, self.row.nbytes

    def load(self, path):
        super().load(path)
        self.vocabulary = self.llguidance.llamacpp.lltokenizer_from_vocab(self.vocab)

    def compile(self, schema):
        grammar = json.dumps({"grammars": [{"json_schema": schema}]})
        self.initial = self.llguidance.LLMatcher(self.vocabulary, grammar, log_level=0)
        if self.initial.is_error():
            raise ValueError(self.initial.get_error())

    def start(self):
        self.matcher = self.initial.deep_copy()

    def fill(self):
        self.matcher.unsafe_compute_mask_ptr(self.address, self.nbytes)

    def consume(self, token):
        self.matcher.consume_token(token)


class XGrammar(Engine):
    def __init__(self, path):
        import torch
        import xgrammar

        self.xgrammar = xgrammar
        super().__init__(path)
        self.tensor = torch.from_numpy(self.mask)

    def load(self, path):
        super().load(path)
        info = self.xgrammar.TokenizerInfo(self.pieces(), self.xgrammar.VocabType.RAW, stop_token_ids=[self.end])
        self.compiler = self.xgrammar.GrammarCompiler(info, max_threads=1, cache_limit_bytes=2**30)

    def compile(self, schema):
        self.grammar = self.compiler.compile_json_schema(json.dumps(schema), any_whitespace=True, strict_mode=False)

    def start(self):
        self.matcher = self.xgrammar.GrammarMatcher(self.grammar)

    def fill(self):
        self.matcher.fill_next_token_bitmask(self.tensor)

    def consume(self, token):
        self.matcher.accept_token(token)


class Outlines(Engine):
    """outlines-core, which Outlines uses for JSON Schema unless it is told otherwise."""

    def __init__(self, path):
        import outlines_core.json_schema

        self.core = outlines_core
        super().__init__(path)
        self.address, self.words = self.row.ctypes.data, self.row.size

    def load(self, path):
        super().load(path)
        tokens = {}
        for token, piece in enumerate(self.pieces()):
            if piece and token != self.end:
                tokens.setdefault(piece, []).append(token)
        self.vocabulary = self.core.Vocabulary(self.end, tokens)

    def compile(self, schema):
        self.index = self.core.Index(self.core.json_schema.build_regex_from_schema(json.dumps(schema)), self.vocabulary)

    def start(self):
        self.guide = self.core.Guide(self.index)

    def fill(self):
        self.guide.write_mask_into(self.address, self.words, 4)

    def consume(self, token):
        self.guide.advance(token, return_tokens=False)


class GLRMask(Engine):
    strategy = "AUTO"

    def __init__(self, path):
        os.environ["RAYON_NUM_THREADS"] = os.environ["GLRMASK_COMPILE_THREADS"] = "1"
        import glrmask

        self.glrmask = glrmask
        super().__init__(path)

    def load(self, path):
        super().load(path)
        self.vocabulary = self.glrmask.Vocab.from_llama_cpp(self.llama)

    def compile(self, schema):
        strategy = getattr(self.glrmask.MaskStrategy, self.strategy)
        grammar = self.glrmask.Grammar.from_json_schema(json.dumps(schema))
        self.constraint = grammar.compile(self.vocabulary, mask_strategy=strategy)

    def start(self):
        self.state = self.constraint.start()

    def fill(self):
        self.state.fill_mask(self.row)

    def consume(self, token):
        self.state.commit_token(token)

    def may_end(self):
        return self.state.is_accepting()


class GLRMaskLazy(GLRMask):
    strategy = "FAST_COMPILE"


class LlamaCpp(Engine):
    """llama.cpp's grammar sampler, with the schema converter that llama-cpp-python ships."""

    sampler = None

    def load(self, path):
        from llama_cpp._internals import LlamaTokenDataArray

        super().load(path)
        self.candidates = LlamaTokenDataArray(n_vocab=self.size)
        self.candidates.copy_logits(np.zeros(self.size, dtype=np.float32))
        self.logits = self.candidates.candidates_data.logit

    def compile(self, schema):
        self.gbnf = llama_cpp.llama_grammar.json_schema_to_gbnf(json.dumps(schema)).encode()

    def start(self):
        if self.sampler:
            llama_cpp.llama_sampler_free(self.sampler)
        self.sampler = llama_cpp.llama_sampler_init_grammar(self.vocab, self.gbnf, b"root")
        if not self.sampler:
            raise ValueError("llama.cpp refused the grammar")

    def fill(self):
        self.logits[:] = 0.0
        llama_cpp.llama_sampler_apply(self.sampler, ctypes.byref(self.candidates.candidates))

    def allows(self, token):
        return bool(self.logits[token] >= 0)

    def consume(self, token):
        llama_cpp.llama_sampler_accept(self.sampler, token)


ENGINES = {
    "structgen": Structgen,
    "llguidance": LLGuidance,
    "xgrammar": XGrammar,
    "outlines": Outlines,
    "glrmask": GLRMask,
    "glrmask-lazy": GLRMaskLazy,
    "llamacpp": LlamaCpp,
}
