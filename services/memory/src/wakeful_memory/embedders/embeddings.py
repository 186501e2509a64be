"""An embedder as the service uses it: loaded in the background, tried again if that fails, and absent without harm."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from wakeful_common.tasks import in_daemon_thread
from wakeful_common.telemetry import span
from wakeful_memory.vectors import DenseVector

if TYPE_CHECKING:
    from wakeful_memory.embedders.joint import JointEmbedder
    from wakeful_memory.embedders.text import TextEmbedder

_log = logging.getLogger(__name__)

_Embedder = TypeVar("_Embedder", "TextEmbedder", "JointEmbedder")

_BATCH = 256
_FIRST_RETRY_S, _LAST_RETRY_S = 5, 3600


class Embeddings(Generic[_Embedder]):
    """Loads an embedder in the background once it is wanted, and remembers why loading failed."""

    def __init__(self, model: str, load: Callable[[str], _Embedder], trouble: str) -> None:
        """`trouble` is what status says if it does not load, with a place for the cause."""
        self.model = None if model.lower() == "none" else model
        self.problem: str | None = None
        self._load: Callable[[str], _Embedder] = load
        self._trouble = trouble
        self._embedder: _Embedder | None = None
        self._is_wanted, self._has_tried = asyncio.Event(), asyncio.Event()

    @property
    def vector_name(self) -> str | None:
        return self._embedder.vector_name if self._embedder else None

    def want(self) -> None:
        self._is_wanted.set()

    async def load_when_wanted(self) -> None:
        retry_s = _FIRST_RETRY_S
        while self.model and self._embedder is None:
            await self._is_wanted.wait()
            try:
                self._embedder, self.problem = await in_daemon_thread(partial(self._load, self.model)), None
            except Exception as error:  # the hub, the tokenizer and the runtime each have errors of their own
                cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
                is_news, self.problem = not self.problem, self._trouble.format(f"{self.model} did not load: {cause}")
                _log.log(logging.WARNING if is_news else logging.DEBUG, "%s", self.problem)
                self._has_tried.set()
                await asyncio.sleep(retry_s)
                retry_s = min(retry_s * 2, _LAST_RETRY_S)
        self._has_tried.set()

    async def _embed(self, work: Callable[[_Embedder], list[list[float]]], wait_s: float) -> list[DenseVector] | None:
        """None if there is no embedder, after waiting up to `wait_s` for one that is loading."""
        self.want()
        if wait_s and not self._has_tried.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_tried.wait(), wait_s)
        if (embedder := self._embedder) is None:
            return None
        with span("embeddings", {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": self.model or ""}):
            return [DenseVector(embedder.vector_name, each) for each in await asyncio.to_thread(work, embedder)]


class TextEmbeddings(Embeddings["TextEmbedder"]):
    """Gives the vectors of texts, or none while the embedder is not ready."""

    def __init__(self, model: str) -> None:
        def load(name: str) -> "TextEmbedder":
            from wakeful_memory.embedders.text import TextEmbedder  # heavy, so only when it is used

            return TextEmbedder(name)

        trouble = (
            "Recall is by words alone, because the embedder {}. It is tried again, and vectors are then filled in. "
            "WAKEFUL_EMBEDDING_MODEL takes a Hugging Face name, a folder, or none."
        )
        super().__init__(model, load, trouble)

    async def of_texts(self, texts: list[str], wait_s: float) -> list[DenseVector] | None:
        vectors: list[DenseVector] = []
        for start in range(0, len(texts), _BATCH):
            if (more := await self._of_batch(texts[start : start + _BATCH], wait_s)) is None:
                return None
            vectors += more
        return vectors

    async def _of_batch(self, texts: list[str], wait_s: float) -> list[DenseVector] | None:
        return await self._embed(lambda embedder: embedder.embed(texts), wait_s)


class JointEmbeddings(Embeddings["JointEmbedder"]):
    """Gives the vectors of pictures and of texts that describe them, or none while the embedder is not ready."""

    def __init__(self, model: str) -> None:
        def load(name: str) -> "JointEmbedder":
            from wakeful_memory.embedders.joint import JointEmbedder

            return JointEmbedder(name)

        trouble = (
            "Pictures are kept but not found by their looks, because the embedder {}. "
            "WAKEFUL_IMAGE_EMBEDDING_MODEL takes a Hugging Face name, a folder, or none."
        )
        super().__init__(model, load, trouble)

    async def of(self, subject: str | bytes, wait_s: float) -> DenseVector | None:
        def embed(embedder: "JointEmbedder") -> list[list[float]]:
            return [embedder.embed_text(subject) if isinstance(subject, str) else embedder.embed_image(subject)]

        vectors = await self._embed(embed, wait_s)
        return vectors[0] if vectors else None
