"""mem0 without extraction, on its default store and Wakeful's embedder, in an environment of its own.

Each line on stdin is JSON: documents to add, which is answered with the rate; or a question, with seconds and ids.
"""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

_USER = "resident"


class _Embedder:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = import_module("tokenizers").Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or it would slow the others' turns
        self._session = onnxruntime.InferenceSession(str(folder / "onnx" / "model.onnx"), options)

    def embed(self, text: str, _: str | None = None) -> Any:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return self._session.run(None, inputs)[0][0].mean(axis=0).tolist()


def _open(embedder: Path, home: Path) -> Any:
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(home), HF_HUB_OFFLINE="1", OPENAI_API_KEY="unused")
    store = {
        "provider": "qdrant",
        "config": {"path": str(home / "qdrant"), "embedding_model_dims": 384, "on_disk": True},
    }
    memory = import_module("mem0").Memory.from_config({"vector_store": store})
    memory.embedding_model = _Embedder(embedder)
    # Its BM25 would download a list of stop words, and works without.
    bm25 = import_module("fastembed").SparseTextEmbedding("Qdrant/bm25", specific_model_path=str(home))
    memory.vector_store._bm25_encoder = bm25
    return memory


def _add(memory: Any, documents: list[dict[str, str]], record: Path) -> float:
    if not record.exists():
        started = time.perf_counter()
        for each in documents:
            memory.add(f"{each['speaker']}: {each['text']}", user_id=_USER, metadata={"given": each["id"]}, infer=False)
        record.write_text(str(len(documents) / (time.perf_counter() - started)))
    return float(record.read_text())


def _search(memory: Any, question: str) -> tuple[float, list[str]]:
    started = time.perf_counter()
    results = memory.search(question, top_k=10, filters={"user_id": _USER})["results"]
    return time.perf_counter() - started, [each["metadata"]["given"] for each in results]


def main(embedder: Path, home: Path) -> None:
    home.mkdir(exist_ok=True)
    memory = _open(embedder, home)
    for request in map(json.loads, sys.stdin):
        answer = _search(memory, request) if isinstance(request, str) else _add(memory, request, home / "import-rate")
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
