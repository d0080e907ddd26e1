"""llama.cpp's own grammar sampler, in a process of its own, since a grammar can abort it or hang it.

Run as a script, this answers one JSON request a line. It uses nothing of structgen.
"""

import ctypes
import json
import os
import resource
import signal
import subprocess
import sys
from dataclasses import dataclass

END = 256
CONTROL = {"<|end|>": END, "<think>": 257, "</think>": 258}
# Token n below 256 is the byte n. The words hold several characters, or only parts of them.
WORDS = [
    b"ab",
    b"aa",
    b"abc",
    b"ba",
    b'":',
    b'", "',
    b"12",
    b"  ",
    "é".encode(),
    b"a\xc3",
    "😀".encode()[:2],
    b"\x98\x80a",
]
PIECES = [bytes([byte]) for byte in range(256)] + [b""] * len(CONTROL) + WORDS


def write_vocabulary(path):
    """A vocabulary-only GGUF file of `PIECES`."""
    import gguf

    # Byte-level BPE spells the bytes that print as themselves, and the others with the characters from U+0100 on.
    hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
    letters = {byte: chr(256 + index) for index, byte in enumerate(hidden)}
    tokens = [piece.decode("latin-1").translate(letters) for piece in PIECES]
    for spelling, token in CONTROL.items():
        tokens[token] = spelling

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("default")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.NORMAL if piece else gguf.TokenType.CONTROL for piece in PIECES])
    writer.add_token_merges(["a b"])
    writer.add_bos_token_id(END)
    writer.add_eos_token_id(END)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def spellings(text):
    """Two tokenisations of `text`: byte by byte, and with the longest pieces. A number in a list is a token id."""
    by_bytes, by_words = [], []
    for part in [text] if isinstance(text, str) else text:
        if isinstance(part, int):
            by_bytes.append(part)
            by_words.append(part)
            continue
        rest = part.encode()
        by_bytes += rest
        while rest:
            piece = max((word for word in WORDS if rest.startswith(word)), key=len, default=rest[:1])
            by_words.append(PIECES.index(piece))
            rest = rest[len(piece) :]
    return by_bytes, by_words


@dataclass(frozen=True)
class Walk:
    """How a list of tokens fared: "accepted", "incomplete" or "rejected", and the mask that it stopped at."""

    verdict: str
    mask: frozenset


class RefusedError(Exception):
    """llama.cpp did not load the grammar."""


class AbortedError(Exception):
    """llama.cpp ended the process."""


class HungError(Exception):
    """llama.cpp ran out of time."""


class Stock:
    def __init__(self, vocabulary_path):
        self.command = [sys.executable, __file__, str(vocabulary_path)]
        self.process = None

    def walk(self, gbnf, token_lists, seconds=30):
        if self.process is None:
            self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        print(json.dumps([gbnf, token_lists, seconds]), file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            status = self.close()
            raise (HungError if status == -signal.SIGALRM else AbortedError)(f"exit status {status} on\n{gbnf[:2000]}")
        if (walks := json.loads(line)) is None:
            raise RefusedError(gbnf[:2000])
        return [Walk(verdict, frozenset(mask)) for verdict, mask in walks]

    def close(self):
        process, self.process = self.process, None
        if process is not None:
            process.communicate()
            return process.returncode
        return None


def serve(vocabulary_path):
    import llama_cpp

    # An abort should leave no core file, and start no debugger that writes to our standard output.
    os.environ["GGML_NO_BACKTRACE"] = "1"
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    model = llama_cpp.Llama(vocabulary_path, vocab_only=True, verbose=False)
    vocab = llama_cpp.llama_model_get_vocab(model.model)

    def allowed(sampler, tokens):
        data = (llama_cpp.llama_token_data * len(tokens))(*((token, 0.0, 0.0) for token in tokens))
        llama_cpp.llama_sampler_apply(sampler, ctypes.byref(llama_cpp.llama_token_data_array(data, len(tokens), -1)))
        return [entry.id for entry in data if entry.logit == 0.0]

    def walk(loaded, tokens):
        sampler = llama_cpp.llama_sampler_clone(loaded)
        verdict = None
        for token in tokens:
            # Accepting a token that the grammar forbids aborts.
            if not allowed(sampler, [token]):
                verdict = "rejected"
                break
            llama_cpp.llama_sampler_accept(sampler, token)
        mask = allowed(sampler, range(len(PIECES)))
        llama_cpp.llama_sampler_free(sampler)
        return verdict or ("accepted" if END in mask else "incomplete"), mask

    for line in sys.stdin:
        gbnf, token_lists, seconds = json.loads(line)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        walks = None
        if loaded := llama_cpp.llama_sampler_init_grammar(vocab, gbnf.encode(), b"root"):
            walks = [walk(loaded, tokens) for tokens in token_lists]
            llama_cpp.llama_sampler_free(loaded)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(json.dumps(walks), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
