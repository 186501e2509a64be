"""How close a query is in meaning to each tool. The memory service makes the vectors, and they are kept here."""

import asyncio
import logging
import re
from array import array
from collections.abc import Awaitable, Callable, Sequence
from operator import mul

from wakeful_common.errors import UnavailableError, WakefulError
from wakeful_common.messages import Embedded
from wakeful_kernel.extensions.registry import Registry
from wakeful_sdk import ToolSpec

_log = logging.getLogger(__name__)

_WAIT_S = 15
_CALL_TIMEOUT_S = 6
_BATCH = 16  # small, so that a search that runs out of time leaves most of its work to the next
_TEXT_LIMIT_CHARS = 240

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_SENTENCE_END = re.compile(r"(?<!\.\w\.)(?<=[.!?])\s|(?<=[。！？])|\n\s*\n")


class ToolMeanings:
    """Keeps a vector for each tool. `embed` takes texts and a time-out."""

    def __init__(self, embed: Callable[[list[str], float], Awaitable[Embedded]], registry: Registry) -> None:
        self._embed, self._registry = embed, registry
        self._vectors: dict[tuple[str, str], Sequence[float]] = {}  # by embedder and text
        self._one_at_a_time = asyncio.Lock()

    async def closeness(self, query: str, tools: Sequence[ToolSpec]) -> list[float] | None:
        """A cosine for each tool. None if there is no embedder, or it is too slow."""
        texts = list(map(_text_of, tools))
        try:
            async with asyncio.timeout(_WAIT_S):
                asked = await self._embed([query], _CALL_TIMEOUT_S)
                if asked.embedder is None:
                    return None
                async with self._one_at_a_time:
                    vectors = await self._vectors_of(texts, asked.embedder)
        except (WakefulError, TimeoutError) as error:
            _log.info("Tools were searched by words alone. %s", str(error) or "Embedding them took too long.")
            return None
        return [sum(map(mul, asked.vectors[0], vector)) for vector in vectors]

    async def _vectors_of(self, texts: list[str], embedder: str) -> list[Sequence[float]]:
        if missing := [text for text in texts if (embedder, text) not in self._vectors]:
            in_use = {(embedder, text) for text in (*texts, *(_text_of(tool.spec) for tool in self._registry.tools()))}
            self._vectors = {key: vector for key, vector in self._vectors.items() if key in in_use}
        for start in range(0, len(missing), _BATCH):
            made = await self._embed(batch := missing[start : start + _BATCH], _CALL_TIMEOUT_S)
            if made.embedder != embedder:
                raise UnavailableError("A replica of memory has another embedder, or none yet.")
            for text, vector in zip(batch, made.vectors, strict=True):
                self._vectors[embedder, text] = array("f", vector)
        return [self._vectors[embedder, text] for text in texts]


def spaced(text: str) -> str:
    """With the words of `snake_case` and `camelCase` apart."""
    return _HUMP.sub(" ", text).replace("_", " ")


def first_sentence(tool: ToolSpec) -> str:
    start = tool.description.lstrip()[:_TEXT_LIMIT_CHARS]
    return " ".join(_SENTENCE_END.split(start, maxsplit=1)[0].split())


def _text_of(tool: ToolSpec) -> str:
    """What follows the first sentence is mostly about arguments, and blurs the vector."""
    return f"{spaced(tool.name)}: {first_sentence(tool)}"
