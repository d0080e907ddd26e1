"""The two networks in RapidOCR's wheel: one finds lines of text, and the other reads one.

RapidOCR's own pipeline downloads what it misses, turns single lines over, drops those that it doubts, and keeps only
the best character's probability. So it lends its models and its tracing of boxes, and nothing that can reach a network.
"""

from __future__ import annotations

import functools
import math
import os
from importlib.resources import files
from typing import Any

import cv2
import numpy as np
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from structgen.backends.llamacpp.cores import available_cores

STRIP_HEIGHT = 48
FRAME_WIDTH = 8

_STRIDE = 32  # The detector takes only multiples of this.
_TILE = 896  # It overlooks a word that is alone in a larger picture.
_OVERLAP = 128


def text_boxes(pixels: np.ndarray) -> np.ndarray:
    """Four corners, clockwise and with a margin, for each stretch of text in an RGB picture."""
    height, width = pixels.shape[:2]
    padded = np.pad(pixels, [(0, -height % _STRIDE), (0, -width % _STRIDE), (0, 0)], "edge")
    is_text = np.zeros(padded.shape[:2], np.float32)
    for rows, kept_rows in _tiles(padded.shape[0]):
        for columns, kept_columns in _tiles(padded.shape[1]):
            is_text[rows, columns][kept_rows, kept_columns] = _text_map(padded[rows, columns])[kept_rows, kept_columns]
    trace = DBPostProcess(thresh=0.3, box_thresh=0.4, max_candidates=is_text.size, unclip_ratio=1.6, use_dilation=True)
    boxes, _ = trace(is_text[None, None], padded.shape[:2])
    return np.asarray(boxes, np.float32).reshape(-1, 4, 2)


def frames(strip: np.ndarray) -> np.ndarray:
    """For each `FRAME_WIDTH` columns of a line that is `STRIP_HEIGHT` high, the probabilities of the `alphabet`."""
    chances = _run("rec", strip)
    hyphen, *dashes = _dashes()
    chances[:, hyphen] += chances[:, dashes].sum(axis=1)
    chances[:, dashes] = 0
    return chances


@functools.cache
def alphabet() -> list[str]:
    """It starts with the blank of CTC, which stands between characters, and ends with the space."""
    return ["", *_network("rec").get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


@functools.cache
def _dashes() -> list[int]:
    """The hyphen, the en dash and the minus sign, which differ less than fonts do."""
    return [alphabet().index(dash) for dash in "-–−"]


def _tiles(length: int) -> list[tuple[slice, slice]]:
    """Each tile's extent, and the part of it that overwrites the tile before."""
    rest = max(length - _OVERLAP, 1)
    step = math.ceil(rest / math.ceil(rest / (_TILE - _OVERLAP)) / _STRIDE) * _STRIDE
    return [
        (slice(start, start + step + _OVERLAP), slice(_OVERLAP // 2 if start else 0, None))
        for start in range(0, rest, step)
    ]


def _text_map(tile: np.ndarray) -> np.ndarray:
    """Each pixel's probability of being text. Blank margins cost time and hide a lone word, so they are left out."""
    is_text = np.zeros(tile.shape[:2], np.float32)
    edges = cv2.morphologyEx(tile, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2) > 12
    left, top, width, height = cv2.boundingRect(edges.astype(np.uint8))
    if width:
        used = tuple(
            slice(max(start // _STRIDE - 1, 0) * _STRIDE, ((start + length) // _STRIDE + 2) * _STRIDE)
            for start, length in ((top, height), (left, width))
        )
        is_text[used] = _run("det", tile[used])[0]
    return is_text


def _run(task: str, pixels: np.ndarray) -> np.ndarray:
    batch = cv2.dnn.blobFromImage(pixels, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
    answer: np.ndarray = _network(task).run(None, {"x": batch})[0][0]
    return answer


@functools.cache
def _network(task: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime would report to Microsoft from the moment of its import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = available_cores()
    options.enable_cpu_mem_arena = False  # It would grow with each new size of picture.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # A language model shares the cores.
    model = files("rapidocr") / "models" / f"PP-OCRv6_{task}_small.onnx"
    return onnxruntime.InferenceSession(model.read_bytes(), options, providers=["CPUExecutionProvider"])
