"""Sentence embeddings, by Hugging Face name or from a folder."""

from collections.abc import Iterator

from wakeful_memory.embedders.bert import Bert
from wakeful_memory.embedders.files import find_model, read_config
from wakeful_memory.embedders.runtime import OnnxModel, TextTokenizer, text_inputs, unit_length, vector_name_for

_TOKEN_LIMIT = 256
_BATCH_LIMIT_TOKENS = 512  # larger batches are no faster on a CPU, and take more memory

_CONFIGS = ("config.json", "sentence_bert_config.json", "1_Pooling/config.json")
_LAYOUTS = [("onnx/model.onnx",), ("model.onnx",), ("model.safetensors",)]


class TextEmbedder:
    """A sentence embedding model. It blocks, and may download.

    It pools by the mean, or by the first token if the model's config says so.
    """

    def __init__(self, name: str) -> None:
        folder, (weights,) = find_model(name, _CONFIGS, _LAYOUTS)
        model, sentences, pooling = (read_config(folder / file) for file in _CONFIGS)
        limits = (_TOKEN_LIMIT, sentences.get("max_seq_length"), model.get("max_position_embeddings"))
        self._tokens = TextTokenizer(folder, min(filter(None, limits)))
        self._pools_first_token = bool(pooling.get("pooling_mode_cls_token"))
        self._model = OnnxModel(folder / weights) if weights.endswith(".onnx") else Bert(folder / weights)
        self.vector_name = vector_name_for("text", len(self.embed(["size"])[0]), name)

    def embed(self, texts: list[str]) -> list[list[float]]:
        rows = [self._tokens.of(text) for text in texts]
        vectors: dict[int, list[float]] = {}
        for batch in _batches_of_like_length(rows):
            vectors.update(zip(batch, self._embed_batch([rows[index] for index in batch]), strict=True))
        return [vectors[index] for index in range(len(texts))]

    def _embed_batch(self, rows: list[list[int]]) -> list[list[float]]:
        inputs = text_inputs(rows)
        vectors = self._model.run(inputs)
        if vectors.ndim == 3:  # a sum will do for the mean, as only the direction counts
            is_text = inputs["attention_mask"][:, :, None] == 1
            vectors = vectors[:, 0] if self._pools_first_token else (vectors * is_text).sum(axis=1)
        result: list[list[float]] = unit_length(vectors).tolist()
        return result


def _batches_of_like_length(rows: list[list[int]]) -> Iterator[list[int]]:
    waiting = sorted(range(len(rows)), key=lambda index: -len(rows[index]))
    while waiting:
        count = _BATCH_LIMIT_TOKENS // max(1, len(rows[waiting[0]]))
        yield waiting[:count]
        del waiting[:count]
