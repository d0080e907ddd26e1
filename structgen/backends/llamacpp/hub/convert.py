"""Safetensors to a Q8_0 GGUF file, a tensor at a time."""

from __future__ import annotations

import logging
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub.utils.tqdm import is_tqdm_disabled, tqdm
from numpy.typing import NDArray

from structgen._internal.downloads import announce
from structgen.backends.llamacpp.hub.checkpoint import Checkpoint
from structgen.backends.llamacpp.hub.config import Config, GenerationConfig
from structgen.backends.llamacpp.hub.families import Weight, read_config, read_weights
from structgen.backends.llamacpp.hub.repository import Fetch
from structgen.backends.llamacpp.hub.tokenizer import write_tokenizer
from structgen.errors import ModelError

_Q8_0, _F32 = gguf.GGMLQuantizationType.Q8_0, gguf.GGMLQuantizationType.F32
# Heads' worth of rows that are held as floats at once.
_HEADS_AT_ONCE = 8
# Saved states and `.resume` files know their model by its bytes, so a model that no fix touches must keep them all.
_FORMAT_VERSION = 1

logger = logging.getLogger(__name__)


def convert(fetch: Fetch, target: Path, label: str) -> None:
    """Write the model to `target`. What can be refused from the small files is, before the weights are fetched."""
    checkpoint = Checkpoint(fetch, label)
    family, config = read_config(checkpoint)
    generation = _generation_config(checkpoint)
    with closing(gguf.GGUFWriter(target, family.architecture)) as writer:
        writer.add_name(Path(label).name)
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        writer.add_uint32("structgen.converter_version", _FORMAT_VERSION)
        write_tokenizer(checkpoint, config, generation, writer)
        weights = read_weights(checkpoint, family, config)
        config.write(writer)
        generation.write(writer)
        sizes = [int(np.prod(_stored_shape(weight))) for weight in weights]
        announce(f"Converting {label} for llama.cpp", sum(sizes), target.parent)
        _write_tensors(checkpoint, config, weights, sizes, writer)


def _generation_config(checkpoint: Checkpoint) -> GenerationConfig:
    """Some published models have a broken one. As in llama.cpp's converter, that does not stop the conversion."""
    if checkpoint.fetch(name := "generation_config.json"):
        try:
            return checkpoint.read(name, GenerationConfig)
        except ModelError as error:
            logger.warning("%s The model is converted without this file.", error)
    return GenerationConfig()


def _write_tensors(
    checkpoint: Checkpoint, config: Config, weights: list[Weight], sizes: list[int], writer: gguf.GGUFWriter
) -> None:
    for weight, size in zip(weights, sizes, strict=True):
        writer.add_tensor_info(weight.name, _stored_shape(weight), np.dtype(np.uint8), size, _stored_type(weight))
    if (divisors := config.rope_divisors()) is not None:
        writer.add_tensor_info("rope_freqs.weight", divisors.shape, divisors.dtype, divisors.nbytes)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    # The hub client's bar, so that one setting governs the progress of downloads and conversions alike.
    description, disable = f"Converting {Path(checkpoint.label).name}", is_tqdm_disabled(logging.INFO)
    bar = tqdm(desc=description, total=sum(sizes), unit="B", unit_scale=True, disable=disable)  # type: ignore[no-untyped-call]
    with bar as progress:
        for weight, size in zip(weights, sizes, strict=True):
            writer.write_tensor_data(_encode(checkpoint, weight, config.head_size))
            progress.update(size)
    if divisors is not None:
        writer.write_tensor_data(divisors)


def _stored_type(weight: Weight) -> gguf.GGMLQuantizationType:
    """Q8_0 packs a matrix's rows in blocks. Norms, and rows that are not whole blocks, stay floats."""
    shape = weight.tensor.shape
    return _Q8_0 if len(shape) == 2 and shape[1] % gguf.GGML_QUANT_SIZES[_Q8_0][0] == 0 else _F32


def _stored_shape(weight: Weight) -> tuple[int, ...]:
    """The shape in bytes."""
    return gguf.quant_shape_to_byte_shape(weight.tensor.shape, _stored_type(weight))


def _encode(checkpoint: Checkpoint, weight: Weight, head_size: int) -> NDArray[np.uint8]:
    step = head_size * _HEADS_AT_ONCE
    blocks = []
    for start in range(0, weight.tensor.shape[0], step):
        rows = weight.tensor.rows(start, start + step)
        if not np.isfinite(rows).all():
            raise checkpoint.error(f"{weight.name} holds values that are not finite, so the weights are corrupt.")
        if weight.name.endswith(("attn_q.weight", "attn_k.weight")):
            # transformers rotates row `i` of a head with row `i + head_size / 2`, and llama.cpp rotates neighbours.
            rows = rows.reshape(-1, 2, head_size // 2, rows.shape[-1]).swapaxes(1, 2).reshape(rows.shape)
        blocks.append(gguf.quantize(rows, _stored_type(weight)).view(np.uint8))
    return np.concatenate(blocks)
