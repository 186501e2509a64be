"""What both embedders run on: a tokenizer and ONNX sessions."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# The library reports usage to its makers unless told not to before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer, Truncation

from wakeful_memory.embedders.files import TOKENIZER

Floats = NDArray[np.float32]
Inputs = Mapping[str, NDArray[Any]]

_CHARACTERS_PER_TOKEN_LIMIT = 16  # no use tokenising a megabyte to keep its first lines


class TextTokenizer:
    """Turns a text into a model's token ids, cut to its limit."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._tokenizer = Tokenizer.from_file(folder / TOKENIZER).compile()
        self._limit = limit

    def of(self, text: str) -> list[int]:
        start = text[: _CHARACTERS_PER_TOKEN_LIMIT * self._limit].encode(errors="replace").decode()
        # Padding to the longest of one text adds none, whatever the tokenizer's own file asks for.
        return list(self._tokenizer.encode_batch([start], padding=Padding(), truncation=Truncation(self._limit))[0].ids)


def text_inputs(rows: Sequence[Sequence[int]]) -> Inputs:
    ids, mask, types = np.zeros((3, len(rows), max(1, *map(len, rows))), np.int64)
    for index, row in enumerate(rows):
        ids[index, : len(row)], mask[index, : len(row)] = row, 1
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}


class OnnxModel:
    """One ONNX Runtime session."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the cores are shared with the kernel
        self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        self._inputs: list[str] = [each.name for each in self._session.get_inputs()]
        self.outputs: list[str] = [each.name for each in self._session.get_outputs()]

    def run(self, inputs: Inputs, output: str | None = None) -> Floats:
        wanted = {name: value for name, value in inputs.items() if name in self._inputs}
        result: Floats = self._session.run([output or self.outputs[0]], wanted)[0]
        return result


def unit_length(vectors: Floats) -> Floats:
    result: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return result


def without_direction(vectors: Sequence[Sequence[float]], direction: Sequence[float]) -> list[list[float]]:
    """All are of unit length, before and after."""
    rows, along = np.array(vectors, np.float32).reshape(-1, len(direction)), np.array(direction, np.float32)
    result: list[list[float]] = unit_length(rows - np.outer(rows @ along, along)).tolist()
    return result


def vector_name_for(kind: str, size: int, model: str) -> str:
    """Each embedder has a named vector of its own, so vectors of different models are never compared."""
    return f"{kind}-{size}-{hashlib.sha256(model.encode()).hexdigest()[:12]}"
