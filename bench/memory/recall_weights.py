"""Fits the ranking's weights, and tells how well they do on a conversation that they were not fitted on.

The arguments are those of bench.memory.recall. One set of weights is fitted for all of the embedders.
"""

import asyncio
import json
import math
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from bench.memory.recall import row_of, share_found
from wakeful_common.messages import StoreRequest
from wakeful_common.settings import Settings
from wakeful_common.tasks import background
from wakeful_common.terms import telling_terms
from wakeful_memory.changes.writing import Writer
from wakeful_memory.embedders.embeddings import JointEmbeddings, TextEmbeddings
from wakeful_memory.media import MediaStore
from wakeful_memory.search.pool import CandidateFinder, CandidatePool
from wakeful_memory.search.ranking import WEIGHTS, Signals, rank
from wakeful_memory.stores import open_memory_stores
from wakeful_sdk import Document

_SHRINKAGE = 0.002
_STEPS = 12

_Vector = NDArray[np.float64]


class _Case(NamedTuple):
    embedder: str
    conversation: int
    question: dict[str, Any]
    ids: list[str]
    signals: _Vector
    rest: _Vector  # of each score, what is not fitted

    def share_found(self, weights: _Vector) -> tuple[int, float]:
        found = [self.ids[n] for n in np.argsort(-(self.signals @ weights + self.rest))]
        return self.question["category"], share_found(self.question["evidence"], found)


async def _no_leads(_: list[str]) -> dict[str, float]:
    return {}


async def _pools(conversations: list[dict[str, Any]], embedder: str) -> list[tuple[int, dict[str, Any], CandidatePool]]:
    async with AsyncExitStack() as running:
        settings = Settings(home=Path(running.enter_context(tempfile.TemporaryDirectory())), embedding_model=embedder)
        stores = await running.enter_async_context(open_memory_stores(settings))
        embeddings = TextEmbeddings(settings.embedding_model)
        embeddings.want()
        (await running.enter_async_context(background())).spawn(embeddings.load_when_wanted())
        media = MediaStore(stores.vectors, stores.blobs, JointEmbeddings(settings.image_embedding_model), time.time)
        writer, pools = Writer(stores, embeddings, media, time.time), []
        for number, conversation in enumerate(conversations):
            await writer.store(StoreRequest(str(number), msgspec.convert(conversation["documents"], list[Document])))
            for question in conversation["questions"]:
                finder = CandidateFinder(stores.vectors, embeddings, [str(number)], limit=10, wait_s=0)
                text = question["text"]
                pools.append(
                    (number, question, await finder.gather(text, telling_terms(text), datetime.now(UTC), _no_leads))
                )
        return pools


def _case(embedder: str, conversation: int, question: dict[str, Any], pool: CandidatePool) -> _Case:
    ranked = rank(pool, None)
    signals = np.array([each.signals for each in ranked], float).reshape(-1, len(WEIGHTS))
    rest = np.array([each.score for each in ranked]) - signals @ np.array(WEIGHTS)
    return _Case(embedder, conversation, question, [each.block.document.id for each in ranked], signals, rest)


def _fit(cases: list[_Case]) -> _Vector:
    """By Newton's method, to give the evidence the most of a softmax over each pool."""
    weights = np.zeros(len(WEIGHTS))
    targets = [np.isin(case.ids, case.question["evidence"]) / len(case.question["evidence"]) for case in cases]
    for _ in range(_STEPS):
        slope, curvature = _SHRINKAGE * len(cases) * weights, _SHRINKAGE * len(cases) * np.eye(len(weights))
        for case, target in zip(cases, targets, strict=True):
            if mass := target.sum():
                odds = np.exp((scores := case.signals @ weights + case.rest) - scores.max())
                odds /= odds.sum()
                centred = case.signals - odds @ case.signals
                slope -= target @ centred
                curvature += mass * (centred.T * odds) @ centred
        step = np.linalg.solve(curvature, slope)
        weights -= step * min(1, 0.5 / math.sqrt(step @ slope / len(cases)))  # a long step overshoots
    return weights


def _report(cases: list[_Case]) -> None:
    held_out = {
        n: _fit([case for case in cases if case.conversation != n]) for n in {case.conversation for case in cases}
    }
    print("| Embedder, on the conversation left out | All | By category |")
    for embedder in dict.fromkeys(case.embedder for case in cases):
        print(
            row_of(
                embedder, [case.share_found(held_out[case.conversation]) for case in cases if case.embedder == embedder]
            )
        )
    print(Signals(*_fit(cases).round(2).tolist()))


if __name__ == "__main__":
    data = json.loads(Path(sys.argv[1]).read_bytes())
    _report([_case(name, *each) for name in sys.argv[2:] for each in asyncio.run(_pools(data, name))])
