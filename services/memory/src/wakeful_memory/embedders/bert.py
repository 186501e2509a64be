"""BERT's forward pass in numpy, for models that are published without an ONNX file.

States have one column per token: with the weights on the left, BLAS is much faster on a short query.
"""

import ctypes
import importlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import safe_open

from wakeful_common.errors import InvalidError
from wakeful_memory.embedders.files import read_config
from wakeful_memory.embedders.runtime import Floats, Inputs

_WORDS = "embeddings.word_embeddings.weight"
# OpenBLAS copies the weights before a large product, which is most of a short query's time. Strips are not copied.
_SHORT_TOKENS, _STRIP_ROWS = 32, 32
_KIND = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}


class Bert:
    """A BERT model's weights, and the computation that turns tokens into vectors."""

    def __init__(self, path: Path) -> None:
        config = read_config(path.with_name("config.json"))
        if "model_type" not in config or any(config.get(key, value) != value for key, value in _KIND.items()):
            raise InvalidError("it has no ONNX file, and its config.json does not describe a plain BERT")
        self._layers: int = config["num_hidden_layers"]
        self._heads: int = config["num_attention_heads"]
        self._epsilon: float = config.get("layer_norm_eps", 1e-12)
        with safe_open(path, "numpy") as file:
            keys = {key.removeprefix("bert."): key for key in file.keys()}  # noqa: SIM118
            self._weights: dict[str, Floats] = {
                name.replace(".gamma", ".weight").replace(".beta", ".bias"): np.asarray(file.get_tensor(key), "f4")
                for name, key in keys.items()
                if name.startswith(("embeddings.", "encoder.")) and name != _WORDS
            }
        # The table is most of a multilingual model, and few of its rows are ever used: it stays on disk.
        self._words = safe_open(path, "numpy").get_slice(keys[_WORDS])  # type: ignore[no-untyped-call]
        _use_one_blas_thread()

    def run(self, inputs: Inputs) -> Floats:
        ids = inputs["input_ids"]
        distinct, places = np.unique(ids.ravel(), return_inverse=True)
        words = np.concatenate([self._words[row : row + 1] for row in distinct.tolist()], dtype=np.float32)
        tokens = words[places].reshape(*ids.shape, -1)
        tokens += self._weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        tokens += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalise("embeddings", np.ascontiguousarray(tokens.reshape(ids.size, -1).T))
        penalty = np.where(inputs["attention_mask"], 0, -1e9).astype(np.float32)[:, None, :, None]
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            states = self._add(f"{layer}.attention.output", states, self._attend(layer, states, penalty))
            states = self._add(f"{layer}.output", states, _gelu(self._linear(f"{layer}.intermediate.dense", states)))
        return states.T.reshape(*ids.shape, -1)

    def _attend(self, layer: str, states: Floats, penalty: Floats) -> Floats:
        texts, _, length, _ = penalty.shape
        query, key, value = (  # text, head, feature, token
            self._linear(f"{layer}.attention.self.{part}", states)
            .reshape(self._heads, -1, texts, length)
            .transpose(2, 0, 1, 3)
            for part in ("query", "key", "value")
        )
        scores = key.swapaxes(2, 3) @ (query * query.shape[2] ** -0.5)
        scores += penalty
        scores -= scores.max(axis=2, keepdims=True)
        np.exp(scores, out=scores)
        mixed: Floats = value @ scores / scores.sum(axis=2, keepdims=True)
        return mixed.transpose(1, 2, 0, 3).reshape(states.shape)

    def _add(self, block: str, states: Floats, change: Floats) -> Floats:
        return self._normalise(block, states + self._linear(f"{block}.dense", change))

    def _linear(self, name: str, states: Floats) -> Floats:
        weights = self._weights[f"{name}.weight"]
        features, tokens = states.shape
        if tokens <= _SHORT_TOKENS and len(weights) % _STRIP_ROWS == 0:
            weights = weights.reshape(-1, _STRIP_ROWS, features)
        result = (weights @ states).reshape(-1, tokens)
        result += self._weights[f"{name}.bias"][:, None]
        return result

    def _normalise(self, block: str, states: Floats) -> Floats:
        states -= states.mean(axis=0)
        states /= np.sqrt(np.square(states).mean(axis=0) + self._epsilon)
        states *= self._weights[f"{block}.LayerNorm.weight"][:, None]
        states += self._weights[f"{block}.LayerNorm.bias"][:, None]
        return states


def _gelu(values: Floats) -> Floats:
    """The tanh form, as numpy has no erf. It works in place, because these are the largest arrays."""
    gate = np.square(values)
    gate *= 0.0356774081
    gate += 0.7978845608
    gate *= values
    np.tanh(gate, out=gate)
    gate += 1
    gate *= 0.5
    gate *= values
    return gate


def _use_one_blas_thread() -> None:
    """OpenBLAS's workers spin between products, and it is too late for its variable once numpy has been imported."""
    library = ctypes.CDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
    for name in ("scipy_openblas_set_num_threads64_", "scipy_openblas_set_num_threads", "openblas_set_num_threads"):
        with suppress(AttributeError):
            library[name](1)
